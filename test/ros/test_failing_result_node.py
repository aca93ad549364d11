import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from kde_tracker.ros.messages import image_message


def test_a_result_that_cannot_be_written_stays_in_the_status(probe, case):
    (result := probe.folder / "result.csv").symlink_to("/dev/full")
    probe.start("kde_tracker", cameras="cam01", calibration=case / "calibration.toml", result=result)
    publisher, image = probe.node.create_publisher(Image, "cam01/image_raw", 1), np.zeros((120, 160, 3), np.uint8)
    probe.status("kde_tracker", lambda status: status["level"] == 2 and str(result) in status["message"],
                 meanwhile=lambda: publisher.publish(
                     image_message(Header(stamp=probe.node.get_clock().now().to_msg()), image)))
    for _ in range(3):
        status = probe.status("kde_tracker")
        assert status["level"] == 2 and f"cannot write {result} (No space left" in status["message"]
