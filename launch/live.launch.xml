<!-- One camera, tracked on this host. It also takes the arguments of tracker.launch.xml.
     ros2 launch kde_tracker live.launch.xml source:=0 rviz:=true -->
<launch>
  <arg name="source" default="0" description="A device number or path, a stream URL, a video file or an image folder."/>
  <arg name="camera" default="camera" description="The camera's name in the calibration."/>

  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml"/>
  <include file="$(find-pkg-share kde_tracker)/launch/tracker.launch.xml">
    <arg name="cameras" value="$(var camera)"/>
  </include>
</launch>
