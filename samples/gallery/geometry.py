"""Graphics and vision."""

from math import pi

from bench.formulas import Outputs
from bench.styles import Array, Library, T

FAR = 100.0


def twist(m: Library, vertex: Array, handle: Array, axis: Array, *screw: Array) -> Outputs:
    """By Rodrigues's formula."""
    xp, (angle, slide, reach) = m.xp, screw
    arm, k = vertex - handle, axis / m.norm(axis)
    share = (1 + xp.cos(pi * xp.clip(m.norm(arm) / reach, 0, 1))) / 2
    side = m.cross(k, arm)
    turn = xp.sin(share * angle) * side + (1 - xp.cos(share * angle)) * m.cross(k, side)
    return (vertex + turn + share * slide * k,)


def skinning(
    m: Library, position: Array, normal: Array, joints: Array, weights: Array, pose: Array
) -> Outputs:
    joints, weights = m.do.cast(joints, m.xp.int32), m.do.cast(weights, pose.dtype)
    M = (weights[..., None, None] * pose[joints]).sum(1) / weights.sum(1)[:, None, None]
    turned = m.mv(M[..., :3], normal)
    return m.mv(M[..., :3], position) + M[..., 3], turned / m.norm(turned)


def ray_triangle(m: Library, origin: Array, ray: Array, corners: Array, triangle: Array) -> Outputs:
    """By Moller and Trumbore's method."""
    a, b, arm = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], origin - corners[:, 0]
    p, q = m.cross(ray, b), m.cross(arm, a)
    det = (a * p).sum(-1)
    distance, u, v = (b * q).sum(-1) / det, (arm * p).sum(-1) / det, (ray * q).sum(-1) / det
    return distance, m.xp.where((distance > 0) & (u >= 0) & (v >= 0) & (u + v <= 1), triangle, -1)


def ray_boxes(m: Library, origin: Array, ray: Array, centre: Array, half_size: Array) -> Outputs:
    xp, inverse = m.xp, 1 / ray[:, None]
    low, high = (
        (wall - origin[:, None]) * inverse for wall in (centre - half_size, centre + half_size)
    )
    enters, leaves = xp.amax(xp.minimum(low, high), -1), xp.amin(xp.maximum(low, high), -1)
    distances = xp.where((enters > 0) & (enters <= leaves), enters, FAR)
    distance = xp.amin(distances, -1)
    return distance, m.do.cast(xp.where(distance < FAR, distances.argmin(-1), -1), xp.int32)


def normals(m: Library, points: Array, viewpoint: Array) -> Outputs:
    centre = points.mean(1)
    d = points - centre[:, None]
    axis = m.least_axis3(m.mm(T(d), d))
    return (axis * m.xp.sign((axis * (viewpoint - centre)).sum(-1))[:, None],)


def extern_quaternion(m: Library, F: Array) -> Outputs:
    """The closed form holds while the rotation is well short of a half turn."""
    u = F[..., 0] / m.norm(F[..., 0])
    w = m.cross(u, F[..., 1])
    w = w / m.norm(w)
    v = m.cross(w, u)
    trace = u[:, 0] + v[:, 1] + w[:, 2]
    q = m.vector([v[:, 2] - w[:, 1], w[:, 0] - u[:, 2], u[:, 1] - v[:, 0], 1 + trace])
    q = q / m.norm(q)
    return q, 2 * m.xp.arcsin(m.norm(q[:, :3])[:, 0])


def reprojection(m: Library, point: Array, seen: Array, camera: Array, *cameras: Array) -> Outputs:
    pose, focal, barrel = cameras
    R, t = pose[camera, :, :3], pose[camera, :, 3]
    p = m.mv(R, point) + t
    u, v = p[:, 0] / p[:, 2], p[:, 1] / p[:, 2]
    stretch = 1 + barrel * (u * u + v * v)
    mixed, outward = 2 * barrel * u * v, 2 - 3 * stretch
    by_p = m.matrix(
        [
            [stretch + 2 * barrel * u * u, mixed, outward * u],
            [mixed, stretch + 2 * barrel * v * v, outward * v],
        ]
    )
    by_p = by_p * (focal / p[:, 2])[:, None, None]
    residual = focal * m.vector([stretch * u, stretch * v]) - seen
    return residual, m.mm(by_p, R), m.xp.concatenate([m.cross(p[:, None], by_p), by_p], -1)


def morton_order(m: Library, position: Array) -> Outputs:
    cell = m.do.cast(m.xp.clip(1024 * position, 0, 1023), m.xp.int32)
    for shift, mask in ((16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)):
        cell = (cell | cell << shift) & mask
    return (position[m.do.argsort(cell[:, 0] + 2 * cell[:, 1] + 4 * cell[:, 2])],)
