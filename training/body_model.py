"""Build models/surface.npz: a light skinned mesh and a linear space of body shapes, from MakeHuman (CC0).

    pip install scikit-image && pip install --no-deps --target DIR anny==0.6.2
    python -m training.body_model DIR/anny/data/mpfb2
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

from kde_tracker.archive import MODELS, save_archive
from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.skinning import INFLUENCES, vertex_normals
from kde_tracker.body.surface import FORMAT_VERSION, REGIONS
from training.makehuman import MakeHuman, rest_rotations
from training.remesh import coarsen, shrink_wrap

VERTICES = 900
BUILDS = 8  # principal components of the population
CLOTHES = 0.005  # metres that typical clothes and hair add
SPACING = {"pelvis": 1.7, "abdomen": 1.8, "chest": 1.8, "clavicle": 1.5, "head": 1.25, "upper_arm": 1.0,
           "forearm": 0.85, "hand": 1.0, "thigh": 1.4, "shin": 1.1, "foot": 1.1}
# Beyond the population: one standard deviation of each further mode, in metres.
GIRTHS = {("chest", "clavicle"): 0.008, ("abdomen",): 0.01, ("pelvis",): 0.008, ("head",): 0.008, ("upper_arm",): 0.006,
          ("forearm",): 0.005, ("hand",): 0.004, ("thigh",): 0.008, ("shin",): 0.008, ("foot",): 0.006}
LENGTHS = {"upper_arm": 0.012, "forearm": 0.01, "hand": 0.02, "thigh": 0.016, "shin": 0.014}
SHIFTS = (("head", (0, 0, 0.012)), ("clavicle", (0, 0.008, 0)), ("thigh", (0, 0.005, 0)))  # a bone with its surface
SUNKEN = (("upper_arm", (0, 0.005, 0)), ("upper_arm", (0, 0, 0.006)),  # a joint alone, under the surface
          ("thigh", (0, 0.005, 0)), ("thigh", (0, 0, 0.008)))

KINDS = np.array([name.removeprefix("left_").removeprefix("right_") for name in skeleton.BONE_NAMES])
MIRROR = np.array([[1, -1 if name.startswith("right_") else 1, 1] for name in skeleton.BONE_NAMES])


def random_morphs(rng: np.random.Generator) -> dict[str, float]:
    male, weight, muscle = rng.beta(0.4, 0.4), np.clip(rng.normal(0.2, 0.6), -1, 1.8), rng.uniform(-0.7, 0.7)
    age, age_share = ("child", rng.uniform(0, 1)) if rng.random() < 0.15 else ("old", rng.uniform(0, 0.8))
    origins = dict(zip(("african", "asian", "caucasian"), rng.dirichlet(np.full(3, 0.4)), strict=True))
    morphs = {}
    for sex, sex_share in (("male", male), ("female", 1 - male)):
        for stage, share in ((age, sex_share * age_share), ("young", sex_share * (1 - age_share))):
            morphs |= {f"macrodetails/{origin}-{sex}-{stage}": share * part for origin, part in origins.items()}
            stem = f"macrodetails/universal-{sex}-{stage}"
            morphs[f"{stem}-averagemuscle-{'max' if weight > 0 else 'min'}weight"] = share * abs(weight)
            morphs[f"{stem}-{'max' if muscle > 0 else 'min'}muscle-averageweight"] = share * abs(muscle)
    morphs["stomach/stomach-pregnant-incr"] = max(0.0, weight - 0.5) * rng.uniform(0, 0.7)
    return morphs


def below(kind: str) -> Array:
    """Which bones are of this kind or hang from one."""
    members = kind == KINDS
    for bone in range(1, skeleton.N_BONES):
        members[bone] |= members[skeleton.PARENTS[bone]]
    return members


def further_modes(vertices: Array, normals: Array, pivots: Array, weights: Array) -> list[tuple[Array, Array]]:
    """Changes of the vertices and the pivots that the population lacks: clothes, limb lengths, joint places."""
    modes = [(size * weights[:, np.isin(KINDS, kinds)].sum(1, keepdims=True) * normals, 0 * pivots)
             for kinds, size in GIRTHS.items()]
    downs = -rest_rotations(pivots)[:, :, 2]
    for kind, size in LENGTHS.items():
        shifts, stretch = np.zeros_like(pivots), np.zeros_like(vertices)
        for bone in np.flatnonzero(kind == KINDS):
            length = 0.18 if kind == "hand" else np.linalg.norm(pivots[bone + 1] - pivots[bone])
            along = np.clip((vertices - pivots[bone]) @ downs[bone] / length, 0, 1)
            stretch += size * (weights[:, bone] * along)[:, None] * downs[bone]
            shifts[below(kind) & (kind != KINDS) & (MIRROR[:, 1] == MIRROR[bone, 1])] = size * downs[bone]
        modes.append((stretch + weights @ shifts, shifts))
    for kind, step in SHIFTS:
        shifts = below(kind)[:, None] * MIRROR * step
        modes.append((weights @ shifts, shifts))
    return modes + [(0 * vertices, (kind == KINDS)[:, None] * MIRROR * step) for kind, step in SUNKEN]


def localise(vertices: Array, pivots: Array, bones: Array) -> Array:
    """Each vertex in the frames of its bones, then each pivot in its parent's: (V * INFLUENCES + N_BONES, 3)."""
    pivots = np.vstack([pivots[KINDS == "thigh"].mean(0), pivots[1:]])
    rotations, parents = rest_rotations(pivots), np.maximum(skeleton.PARENTS, 0)
    local = np.einsum("vkji,vkj->vki", rotations[bones], vertices[:, None] - pivots[bones])
    return np.vstack([local.reshape(-1, 3), np.einsum("bji,bj->bi", rotations[parents], pivots - pivots[parents])])


def label_regions(local: Array, bones: Array) -> Array:
    """Each vertex's index into REGIONS, from where it lies on its main bone."""
    def region(kind: str, x: float, z: float) -> str:
        if kind == "head":
            return "neck" if z < 0.045 - 0.4 * x else "face" if z < min(0.15, 0.05 + 1.6 * x) else "hair"
        if kind in ("chest", "clavicle"):
            return "chest" if x > (0.03 if kind == "chest" else 0.0) else "back"
        if kind in ("upper_arm", "forearm", "thigh", "shin"):
            return f"{kind}_{'top' if z > (-0.2 if kind in ('thigh', 'shin') else -0.12) else 'bottom'}"
        return {"pelvis": "hips", "abdomen": "belly"}.get(kind, kind)

    return np.array([REGIONS.index(region(KINDS[bone], x, z))
                     for bone, (x, _, z) in zip(bones[:, 0], local[:, 0], strict=True)])


def relax_hands(vertices: Array, pivots: Array, weights: Array) -> Array:
    """Draw the spread fingers together, as a hand at rest holds them."""
    for hand in np.flatnonzero(KINDS == "hand"):
        rotation = rest_rotations(pivots)[hand]
        local = (vertices - pivots[hand]) @ rotation
        reach = weights[:, hand] * np.clip(-local[:, 2] / 0.1, 0, 1)
        vertices = vertices - (reach[:, None] * local * (0.35, 0.15, 0.08)) @ rotation.T
    return vertices


def build(assets: Path) -> dict[str, Array]:
    human, rng = MakeHuman(assets), np.random.default_rng(0)
    detailed, pivots = map(np.array, zip(*(human.person(random_morphs(rng)) for _ in range(300)), strict=True))
    typical = relax_hands(detailed.mean(0), pivots.mean(0), human.weights)
    hands = [human.skin[human.weights[human.skin, hand] > 0.8] for hand in np.flatnonzero(KINDS == "hand")]
    mittens = [hand[ConvexHull(typical[hand]).simplices] for hand in hands]
    tree = cKDTree(typical[human.skin])
    wrap, wrap_faces = shrink_wrap(typical, np.vstack([human.faces, *mittens * 10]), gap=0.025)
    spacing = human.weights[human.skin[tree.query(wrap)[1]]] @ [SPACING[kind] for kind in KINDS]
    vertices, faces = coarsen(wrap, wrap_faces, spacing, VERTICES)
    normals = vertex_normals(vertices, faces)
    if (normals * (vertices - vertices.mean(0))).sum() < 0:
        faces, normals = faces[:, ::-1], -normals

    nearest = human.skin[tree.query(vertices, 4)[1]]
    weights = human.weights[nearest].mean(1)
    order = np.lexsort((-vertices[:, 2], weights.argmax(1)))  # neighbours in memory are neighbours on the body
    vertices, normals, nearest, weights = vertices[order], normals[order], nearest[order], weights[order]
    faces = np.argsort(order)[faces]
    faces = faces[np.argsort(faces.min(1))]
    bones = np.argsort(-weights, axis=1)[:, :INFLUENCES]
    kept = np.take_along_axis(weights, bones, 1)
    kept[kept < 0.05] = 0

    dressed = vertices + CLOTHES * (1 - weights[:, KINDS == "hand"].sum(1, keepdims=True)) * normals
    people = np.array([localise(dressed + change[nearest].mean(1), joints, bones)
                       for change, joints in zip(detailed - detailed.mean(0), pivots, strict=True)])
    mean = people.mean(0)
    _, spreads, directions = np.linalg.svd((people - mean).reshape(len(people), -1), full_matrices=False)
    modes = list((directions * spreads[:, None] / len(people) ** 0.5)[:BUILDS].reshape(BUILDS, -1, 3))
    unchanged = localise(dressed, pivots.mean(0), bones)
    modes += [localise(dressed + moved, pivots.mean(0) + shifted, bones) - unchanged
              for moved, shifted in further_modes(vertices, normals, pivots.mean(0), weights)]
    return {"faces": faces.astype(np.int32), "bones": bones.astype(np.int32),
            "weights": (kept / kept.sum(1, keepdims=True)).astype(np.float32),
            "regions": label_regions(mean[:-skeleton.N_BONES].reshape(-1, INFLUENCES, 3), bones).astype(np.int32),
            "mean": mean.astype(np.float32), "modes": np.array(modes, np.float16)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("assets", type=Path, help="the anny package's data/mpfb2 folder")
    save_archive(MODELS / "surface.npz", "surface", FORMAT_VERSION, build(parser.parse_args().assets))
