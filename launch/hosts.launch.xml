<!-- A rig on several hosts, with a copy of the calibration on each. Only JPEG images and hypotheses cross the network.
     On each camera's host:  ros2 launch kde_tracker hosts.launch.xml calibration:=rig.toml camera:=cam01 source:=0
     On the tracker's host:  ros2 launch kde_tracker hosts.launch.xml calibration:=rig.toml tracker:=true -->
<launch>
  <arg name="calibration" description="Calibration file with every camera's pose."/>
  <arg name="tracker" default="false" description="True on the tracker's host."/>

  <group unless="$(var tracker)">
    <arg name="camera" default="cam01" description="This host's camera, by its name in the calibration."/>
    <arg name="source" default="0" description="A device number or path, or a stream URL."/>
    <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml"/>
    <include file="$(find-pkg-share kde_tracker)/launch/voter.launch.xml">
      <arg name="cameras" value="$(var camera)"/>
      <arg name="voter_name" value="pose_voter_$(var camera)"/>
    </include>
  </group>

  <include file="$(find-pkg-share kde_tracker)/launch/tracker.launch.xml" if="$(var tracker)">
    <arg name="voter" value="false"/>
    <arg name="transport" value="compressed"/>
  </include>
</launch>
