<?xml version="1.0"?>
<!-- A small humanoid's trunk and arms, with the joint names and axes that most humanoids have. -->
<robot name="humanoid">
  <link name="torso"/>
  <link name="head"/>
  <joint name="neck" type="fixed"><parent link="torso"/><child link="head"/><origin xyz="0 0 0.5"/></joint>
  <link name="left_shoulder"/>
  <joint name="left_shoulder_pitch_joint" type="revolute">
    <parent link="torso"/><child link="left_shoulder"/><origin xyz="0 0.17 0.33"/><axis xyz="0 1 0"/>
    <limit lower="-3.14" upper="3.14" effort="25" velocity="10"/>
  </joint>
  <link name="left_shoulder_ring"/>
  <joint name="left_shoulder_roll_joint" type="revolute">
    <parent link="left_shoulder"/><child link="left_shoulder_ring"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-3.14" upper="3.14" effort="25" velocity="10"/>
  </joint>
  <link name="left_upper_arm"/>
  <joint name="left_shoulder_yaw_joint" type="revolute">
    <parent link="left_shoulder_ring"/><child link="left_upper_arm"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-3.14" upper="3.14" effort="25" velocity="10"/>
  </joint>
  <link name="left_forearm"/>
  <joint name="left_elbow_joint" type="revolute">
    <parent link="left_upper_arm"/><child link="left_forearm"/><origin xyz="0 0 -0.22"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.6" effort="25" velocity="10"/>
  </joint>
  <link name="left_hand"/>
  <joint name="left_wrist_joint" type="fixed">
    <parent link="left_forearm"/><child link="left_hand"/><origin xyz="0 0 -0.24"/>
  </joint>
  <link name="right_shoulder"/>
  <joint name="right_shoulder_pitch_joint" type="revolute">
    <parent link="torso"/><child link="right_shoulder"/><origin xyz="0 -0.17 0.33"/><axis xyz="0 1 0"/>
    <limit lower="-3.14" upper="3.14" effort="25" velocity="10"/>
  </joint>
  <link name="right_shoulder_ring"/>
  <joint name="right_shoulder_roll_joint" type="revolute">
    <parent link="right_shoulder"/><child link="right_shoulder_ring"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-3.14" upper="3.14" effort="25" velocity="10"/>
  </joint>
  <link name="right_upper_arm"/>
  <joint name="right_shoulder_yaw_joint" type="revolute">
    <parent link="right_shoulder_ring"/><child link="right_upper_arm"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-3.14" upper="3.14" effort="25" velocity="10"/>
  </joint>
  <link name="right_forearm"/>
  <joint name="right_elbow_joint" type="revolute">
    <parent link="right_upper_arm"/><child link="right_forearm"/><origin xyz="0 0 -0.22"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.6" effort="25" velocity="10"/>
  </joint>
  <link name="right_hand"/>
  <joint name="right_wrist_joint" type="fixed">
    <parent link="right_forearm"/><child link="right_hand"/><origin xyz="0 0 -0.24"/>
  </joint>
</robot>
