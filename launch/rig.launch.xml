<!-- Up to eight cameras, tracked on this host. It also takes the arguments of tracker.launch.xml.
     ros2 launch kde_tracker rig.launch.xml calibration:=rig.toml count:=3 source1:=0 source2:=2 source3:=4 -->
<launch>
  <arg name="calibration" description="Calibration file with every camera's pose."/>
  <arg name="count" default="4" description="How many cameras to start, from 2 to 8."/>
  <!-- On Linux each webcam takes two device numbers. -->
  <arg name="camera1" default="cam01"/>  <arg name="source1" default="0"/>
  <arg name="camera2" default="cam02"/>  <arg name="source2" default="2"/>
  <arg name="camera3" default="cam03"/>  <arg name="source3" default="4"/>
  <arg name="camera4" default="cam04"/>  <arg name="source4" default="6"/>
  <arg name="camera5" default="cam05"/>  <arg name="source5" default="8"/>
  <arg name="camera6" default="cam06"/>  <arg name="source6" default="10"/>
  <arg name="camera7" default="cam07"/>  <arg name="source7" default="12"/>
  <arg name="camera8" default="cam08"/>  <arg name="source8" default="14"/>

  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml">
    <arg name="camera" value="$(var camera1)"/>  <arg name="source" value="$(var source1)"/>
  </include>
  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml">
    <arg name="camera" value="$(var camera2)"/>  <arg name="source" value="$(var source2)"/>
  </include>
  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml" if="$(eval '$(var count) >= 3')">
    <arg name="camera" value="$(var camera3)"/>  <arg name="source" value="$(var source3)"/>
  </include>
  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml" if="$(eval '$(var count) >= 4')">
    <arg name="camera" value="$(var camera4)"/>  <arg name="source" value="$(var source4)"/>
  </include>
  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml" if="$(eval '$(var count) >= 5')">
    <arg name="camera" value="$(var camera5)"/>  <arg name="source" value="$(var source5)"/>
  </include>
  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml" if="$(eval '$(var count) >= 6')">
    <arg name="camera" value="$(var camera6)"/>  <arg name="source" value="$(var source6)"/>
  </include>
  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml" if="$(eval '$(var count) >= 7')">
    <arg name="camera" value="$(var camera7)"/>  <arg name="source" value="$(var source7)"/>
  </include>
  <include file="$(find-pkg-share kde_tracker)/launch/camera.launch.xml" if="$(eval '$(var count) >= 8')">
    <arg name="camera" value="$(var camera8)"/>  <arg name="source" value="$(var source8)"/>
  </include>

  <include file="$(find-pkg-share kde_tracker)/launch/tracker.launch.xml"/>
</launch>
