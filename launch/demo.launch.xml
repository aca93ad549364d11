<!-- Generate a scene with four cameras, and track it in a loop. It also takes the arguments of tracker.launch.xml.
     ros2 launch kde_tracker demo.launch.xml rviz:=true -->
<launch>
  <arg name="folder" default="$(env HOME)/.ros/kde_tracker_demo" description="Where the scene is kept."/>

  <log message="The first run generates the scene, which takes some seconds."/>
  <let name="generated" value="$(command '&quot;$(exec-in-pkg kde_tracker_demo kde_tracker)&quot; --scene-only --out &quot;$(var folder)&quot;' warn)"/>
  <include file="$(find-pkg-share kde_tracker)/launch/rig.launch.xml">
    <arg name="calibration" value="$(var folder)/scene/calibration.toml"/>
    <arg name="backgrounds" value="$(var folder)/scene/backgrounds"/>
    <arg name="source1" value="$(var folder)/scene/videos/cam01.mp4"/>
    <arg name="source2" value="$(var folder)/scene/videos/cam02.mp4"/>
    <arg name="source3" value="$(var folder)/scene/videos/cam03.mp4"/>
    <arg name="source4" value="$(var folder)/scene/videos/cam04.mp4"/>
    <arg name="loop" value="true"/>
  </include>
</launch>
