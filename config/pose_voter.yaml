# Parameters of the pose_voter node, at their defaults. Copy this file, edit it, and give it to a launch file as
# pose_voter_parameters:=FILE, or to the node as --ros-args --params-file FILE.
# The launch files set the commented-out ones from their own arguments.
/**:
  ros__parameters:
    # Cameras, as a list or joined by commas: names, namespaces such as /lab/left, or NAME=/any/image/topic. Empty
    # for all in the calibration, or else the one called camera.
    # cameras: ""

    # Calibration file; needed for several cameras. Without one, camera_info is read.
    # calibration: ""

    # Folder with a picture of the empty room from each camera. Without one, the background is learned.
    # backgrounds: ""

    # Which images to take; auto takes raw ones if they arrive, and else compressed. One of auto, raw, compressed.
    # transport: "auto"

    # Reliability of the image subscriptions; auto follows the publisher. One of auto, reliable, best_effort.
    reliability: "auto"

    # The images are mirror images. They are flipped back, with their backgrounds and masks.
    # mirrored: false

    # Use the masks on <camera>/user_mask, stamped like their images.
    user_masks: false

    # How long to wait for a late camera before going on without it. From 0 to 0.4 s.
    max_wait: 0.1

    # A file from 'kde-tracker voter fit'; empty for the shipped one.
    voter: ""

    # Most hypotheses published per image. Each person has four. From 1 to 1000.
    max_hypotheses: 16

    # Most looks per camera. With no tracker, the voter searches at this rate. From 0.01 to 1000 Hz.
    rate: 15.0

    # Looks per camera that the tracker has not asked for. From 0.01 to 1000 Hz.
    idle_rate: 0.5

    # How far the voter lowers its priority, so that it delays no frame. Much more makes its hypotheses too late on a
    # busy host. From 0 to 19.
    niceness: 3

    # Folder or model-hub name of the pretrained patch descriptor that the voter uses.
    descriptor_weights: "facebook/dinov2-small"

    # Run that descriptor in float32, for processors that have no fast int8.
    exact_descriptor: false
