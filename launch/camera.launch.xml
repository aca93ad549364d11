<!-- One camera node, in <namespace>/<camera>. -->
<launch>
  <arg name="source" default="0" description="A device, a stream URL, a video file, an image folder or a bag."/>
  <arg name="camera" default="camera" description="The camera's name in the calibration."/>
  <arg name="calibration" default="" description="Calibration file."/>
  <arg name="depth" default="" description="Depth for a recording: a folder of 16-bit images, or a 16-bit video."/>
  <arg name="loop" default="false" description="Play a recording again and again."/>
  <arg name="namespace" default="mocap" description="Keeps these topics apart from a robot's own."/>
  <arg name="camera_parameters" default="$(find-pkg-share kde_tracker)/config/camera.yaml"/>

  <group>
    <!-- Launch joins the two names. Joined here, the namespace / would give //camera. -->
    <push-ros-namespace namespace="$(var namespace)"/>
    <node pkg="kde_tracker" exec="camera" namespace="$(var camera)" output="screen">
      <param from="$(var camera_parameters)"/>
      <param name="source" value="$(var source)" type="str"/>
      <param name="calibration" value="$(var calibration)" type="str"/>
      <param name="depth" value="$(var depth)" type="str"/>
      <param name="loop" value="$(var loop)"/>
    </node>
  </group>
</launch>
