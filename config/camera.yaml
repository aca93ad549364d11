# Parameters of the camera node, at their defaults. Copy this file, edit it, and give it to a launch file as
# camera_parameters:=FILE, or to the node as --ros-args --params-file FILE.
# The launch files set the commented-out ones from their own arguments.
/**:
  ros__parameters:
    # A device number or path, a stream URL, a video file, an image folder or a bag. In a URL, ${NAME} is replaced
    # by that environment variable.
    # source: "0"

    # Calibration file. Without one, camera_info says that the camera is uncalibrated.
    # calibration: ""

    # Depth for a recording, aligned to it: a folder of 16-bit images or a 16-bit video, in millimetres. A bag brings
    # its own.
    # depth: ""

    # The images' frame; empty for <camera>_optical.
    frame_id: ""

    # Frame rate of an image folder. From 0.01 to 10000 Hz.
    fps: 30.0

    # The rate to ask of a device, or the true rate of a video; 0 for its own. From 0 to 10000 Hz.
    source_fps: 0.0

    # The image size to ask of a device; 0 for the calibration's, or else its own. From 0 to 16384.
    image_width: 0
    image_height: 0

    # The pixel format to ask of a device, such as YUYV; empty for MJPG if it has that.
    pixel_format: ""

    # Play a recording again and again, with stamps that keep rising.
    # loop: false

    # Play only this much of a recording; 0 plays it all. From 0 to 1e+06 s.
    duration: 0.0

    # Playback speed. Stamps keep the recording's own spacing. From 0.01 to 100.
    speed: 1.0

    # Start a recording once it has a subscriber and the other nodes are ready, in step with the other recordings.
    # If false, start at once.
    synchronise: true

    # Quality of image_raw/compressed. From 1 to 100.
    jpeg_quality: 90
