"""Installs with pip, and builds with colcon as an ament_python package."""

from glob import glob

from setuptools import find_packages, setup

NAME = "kde_tracker"

setup(
    name=NAME,
    version="0.1.0",
    description="Live markerless motion capture for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["models/*", "offline/report/*.html", "ros/*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.xml")),
        (f"share/{NAME}/config", [*glob("config/*"), f"{NAME}/ros/large_images.xml"]),
    ],
    install_requires=[
        "av>=17,<20",  # each major version removes something
        "c3d>=0.6",
        "coverage>=7.6.1",  # numba imports any that it finds, and dies of Ubuntu's, which comes with colcon
        "faiss-cpu>=1.7",
        "filelock",
        "huggingface_hub",
        "Jinja2>=3",
        "matplotlib>=3.5",
        "mcap>=1.2",
        "numba>=0.56",
        "numpy>=1.24",
        "onnx>=1.14",
        "onnxruntime>=1.16",
        "opencv-python-headless>=4.6",
        "pygltflib>=1.16",
        "PyYAML",
        "rosbags>=0.11",
        "rosbags-image>=0.10",
        "safetensors",
        "scipy>=1.10",
        "threadpoolctl>=3",
        "tomli; python_version < '3.11'",
        "tqdm",
        "zstandard",
    ],
    extras_require={
        # rclpy for machines with no ROS install (Linux on x86_64). With ROS, leave this out.
        "ros": [
            "ros-rclpy[fastrtps]==9.1.2",
            "ros-diagnostic-msgs",
            "ros-geometry-msgs",
            "ros-sensor-msgs",
            "ros-std-srvs",
            "ros-visualization-msgs",
        ],
        "dask": ["distributed>=2024.1"],  # for `batch --scheduler`
        "training": ["scikit-image", "torch>=2.6"],
        "test": [
            "bvhio",
            "distributed>=2024.1",
            "hypothesis",
            "mcap-ros2-support",
            "pytest",
            "scikit-image",
            "trc-data-reader",
            "yourdfpy",
        ],
    },
    entry_points={
        "console_scripts": [
            "kde-tracker = kde_tracker.cli.main:main",
            "body_urdf = kde_tracker.ros.body_urdf:main",
            "camera = kde_tracker.ros.camera:main",
            "kde_tracker_demo = kde_tracker.ros.demo:main",
            "pose_voter = kde_tracker.ros.pose_voter:main",
            "kde_tracker = kde_tracker.ros.kde_tracker:main",
        ],
    },
    zip_safe=False,
)
