"""The trials and the priors that the experiments share."""

from pathlib import Path

from kde_tracker.body.pose import Motion
from kde_tracker.io.mocap import read_motion
from kde_tracker.motion.prior import MotionPrior

Row = tuple[str, str, str]  # experiment, the paper's figure, ours

TRAINING = {"running": ["09_0?"], "walking": ["07_*", "08_*", "35_*", "39_*"], "one walk": ["07_01"], "all": ["*"]}


class Data:
    def __init__(self, folder: Path) -> None:
        if not (folder / "cmu").is_dir():
            raise SystemExit(f"there is no {folder / 'cmu'}; name the shared folder with --shared")
        self.folder = folder
        self._motions: dict[Path, Motion] = {}
        self._priors: dict[tuple[str, str], MotionPrior] = {}

    def trials(self, *patterns: str) -> list[Motion]:
        paths = [path for pattern in patterns for path in sorted(self.folder.glob(f"cmu/*/{pattern}.amc"))]
        self._motions |= {path: read_motion(path) for path in paths if path not in self._motions}
        return [self._motions[path] for path in paths]

    def prior(self, training: str, kernel: str = "anisotropic") -> MotionPrior:
        """Fitted to one of `TRAINING`, as `kde-tracker prior fit` would; or "default"."""
        if (training, kernel) not in self._priors:
            self._priors[training, kernel] = (MotionPrior.default() if training == "default" else
                                              MotionPrior.fit(self.trials(*TRAINING[training]), kernel))
        return self._priors[training, kernel]
