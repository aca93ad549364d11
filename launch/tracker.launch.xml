<!-- Track cameras that are already publishing: the voter, the tracker, robot_state_publisher and, if wanted, RViz. -->
<launch>
  <arg name="cameras" default="" description="Names, namespaces or NAME=/image/topic, joined by commas. Empty for all in the calibration."/>
  <arg name="calibration" default="" description="Calibration file; needed for several cameras."/>
  <arg name="backgrounds" default="" description="Folder with a picture of the empty room from each camera."/>
  <arg name="transport" default="auto" description="auto, raw or compressed."/>
  <arg name="mirrored" default="false" description="The images are mirror images."/>
  <arg name="world_frame" default="world" description="Name of the calibration's world frame."/>
  <arg name="workspace" default="" description="A box outside which nobody is tracked: least x,y,z, greatest x,y,z."/>
  <arg name="follow" default="longest" description="Whom joint_states follows: longest, nearest or an id."/>
  <arg name="result" default="" description="Also write a result file here."/>
  <arg name="overlay_video" default="" description="Also write a video of the overlays here."/>
  <arg name="voter" default="true" description="Run pose_voter on this host."/>
  <arg name="rviz" default="false" description="Show the result in RViz."/>
  <arg name="namespace" default="mocap" description="Keeps these topics apart from a robot's own."/>
  <arg name="use_sim_time" default="false"/>
  <arg name="kde_tracker_parameters" default="$(find-pkg-share kde_tracker)/config/kde_tracker.yaml"/>

  <include file="$(find-pkg-share kde_tracker)/launch/voter.launch.xml" if="$(var voter)"/>

  <node pkg="kde_tracker" exec="kde_tracker" namespace="$(var namespace)" output="screen">
    <param from="$(var kde_tracker_parameters)"/>
    <param name="cameras" value="$(var cameras)" type="str"/>
    <param name="calibration" value="$(var calibration)" type="str"/>
    <param name="backgrounds" value="$(var backgrounds)" type="str"/>
    <param name="transport" value="$(var transport)" type="str"/>
    <param name="mirrored" value="$(var mirrored)"/>
    <param name="world_frame" value="$(var world_frame)" type="str"/>
    <param name="workspace" value="$(var workspace)" type="str"/>
    <param name="follow" value="$(var follow)" type="str"/>
    <param name="result" value="$(var result)" type="str"/>
    <param name="overlay_video" value="$(var overlay_video)" type="str"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>

  <!-- It starts with a typical person. The tracker sends it the fitted lengths, and publishes robot_description. -->
  <node pkg="robot_state_publisher" exec="robot_state_publisher" namespace="$(var namespace)">
    <param name="robot_description" type="str"
           value="$(command '&quot;$(exec-in-pkg body_urdf kde_tracker)&quot; &quot;$(var world_frame)&quot;')"/>
    <!-- Otherwise it passes on 20 messages a second at most, and stalls when a bag loops. -->
    <param name="ignore_timestamp" value="true"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="robot_description" to="robot_state_publisher/robot_description"/>
  </node>

  <node pkg="rviz2" exec="rviz2" namespace="$(var namespace)" if="$(var rviz)"
        args="-d $(find-pkg-share kde_tracker)/config/kde_tracker.rviz -f $(var world_frame)">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
