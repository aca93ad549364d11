# Parameters of the kde_tracker node, at their defaults. Copy this file, edit it, and give it to a launch file as
# kde_tracker_parameters:=FILE, or to the node as --ros-args --params-file FILE.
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

    # A file from 'kde-tracker prior fit'; empty for the shipped prior.
    prior: ""

    # A saved body, to use in place of measuring the person.
    body: ""

    # Name of the calibration's world frame.
    # world_frame: "world"

    # Whom joint_states and teleop follow: longest for the longest tracked, nearest to the first camera, or an id. It
    # can be set while running.
    # follow: "longest"

    # The fastest that an angle on the teleop topics changes. From 0.1 to 50 rad/s.
    teleop_speed: 6.0

    # Use a camera's depth, if its driver publishes any.
    use_depth: true

    # Vote on a thread of this process, with no pose_voter node.
    voting: false

    # Largest backlog that is worked off after a hiccup. A longer one, or any with a tracker too slow for the
    # cameras, is skipped. From 0 to 0.4 s.
    catch_up: 0.2

    # Also write a result file here.
    # result: ""

    # Also write a video of all the overlays here.
    # overlay_video: ""

    # Most people tracked at once. From 1 to 16.
    max_people: 4

    # The person's height, or 0 to measure it from the images. From 0 to 2.5 m.
    height: 0.0

    # How long a person hidden from every camera is predicted. From 0 to 5 s.
    hidden_time: 0.5

    # Strength of the motion prior; 0 leaves constant velocity. From 0 to 10.
    prior_weight: 1.0

    # Add confidently tracked motion to the prior.
    grow_prior: true

    # Folder or model-hub name of the pretrained patch descriptor that the voter uses.
    descriptor_weights: "facebook/dinov2-small"

    # Run that descriptor in float32, for processors that have no fast int8.
    exact_descriptor: false
