<!-- A depth camera whose driver is running, with its depth aligned to colour. It needs no calibration.
     It also takes the arguments of tracker.launch.xml.
     ros2 launch kde_tracker depth.launch.xml image:=/camera/color/image_raw rviz:=true -->
<launch>
  <arg name="image" default="/camera/camera/color/image_raw" description="The colour topic. The default is RealSense's."/>

  <include file="$(find-pkg-share kde_tracker)/launch/tracker.launch.xml">
    <arg name="cameras" value="camera=$(var image)"/>
  </include>
</launch>
