<!-- The nearest person's arms, for a robot: teleop/arms, teleop/left_wrist and so on. The camera's driver is running,
     and its depth is used if it has any. It also takes the arguments of tracker.launch.xml.
     ros2 launch kde_tracker teleop.launch.xml image:=/image_raw -->
<launch>
  <arg name="follow" default="nearest" description="Whom the robot follows: longest, nearest or an id."/>

  <include file="$(find-pkg-share kde_tracker)/launch/depth.launch.xml"/>
</launch>
