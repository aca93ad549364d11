<!-- Replay a bag in simulated time, and track it. It also takes the arguments of tracker.launch.xml.
     ros2 launch kde_tracker bag.launch.xml bag:=take1 cameras:=/cam01,/cam02 calibration:=rig.toml -->
<launch>
  <arg name="bag" description="The bag's folder."/>
  <arg name="cameras" description="The namespaces of the bag's image_raw topics, or NAME=/image/topic, joined by commas."/>
  <arg name="loop" default="false" description="Play the bag again and again."/>
  <arg name="rate" default="1.0" description="Playback speed."/>
  <arg name="delay" default="5.0" description="Seconds for the nodes to start in. Their first run needs up to 60."/>

  <include file="$(find-pkg-share kde_tracker)/launch/tracker.launch.xml">
    <arg name="use_sim_time" value="true"/>
  </include>

  <group>
    <!-- The player needs large shared memory for images too. Fast DDS 2 reads the first name, and 3 the second. -->
    <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE"
             value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share kde_tracker)/config/large_images.xml)"/>
    <set_env name="FASTDDS_DEFAULT_PROFILES_FILE"
             value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE))"/>
    <executable cmd="ros2 bag play $(var bag) --rate $(var rate) --delay $(var delay) --clock" output="screen"
                unless="$(var loop)"/>
    <executable cmd="ros2 bag play $(var bag) --rate $(var rate) --delay $(var delay) --clock --loop" output="screen"
                if="$(var loop)"/>
  </group>
</launch>
