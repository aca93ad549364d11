<!-- One pose_voter node. -->
<launch>
  <arg name="cameras" default="" description="Names, namespaces or NAME=/image/topic, joined by commas. Empty for all in the calibration."/>
  <arg name="calibration" default="" description="Calibration file; needed for several cameras."/>
  <arg name="backgrounds" default="" description="Folder with a picture of the empty room from each camera."/>
  <arg name="transport" default="auto" description="auto, raw or compressed."/>
  <arg name="mirrored" default="false" description="The images are mirror images."/>
  <arg name="voter_name" default="pose_voter" description="The node's name, which each voter needs its own of."/>
  <arg name="namespace" default="mocap" description="Keeps these topics apart from a robot's own."/>
  <arg name="use_sim_time" default="false"/>
  <arg name="pose_voter_parameters" default="$(find-pkg-share kde_tracker)/config/pose_voter.yaml"/>

  <node pkg="kde_tracker" exec="pose_voter" name="$(var voter_name)" namespace="$(var namespace)" output="screen">
    <param from="$(var pose_voter_parameters)"/>
    <param name="cameras" value="$(var cameras)" type="str"/>
    <param name="calibration" value="$(var calibration)" type="str"/>
    <param name="backgrounds" value="$(var backgrounds)" type="str"/>
    <param name="transport" value="$(var transport)" type="str"/>
    <param name="mirrored" value="$(var mirrored)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
