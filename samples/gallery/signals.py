"""Audio, radio and time series."""

from math import inf

from bench.formulas import Outputs, kalman
from bench.styles import Array, Library, T

# fmt: off
ADPCM_STEPS = (
    7, 8, 9, 10, 11, 12, 13, 14, 16, 17, 19, 21, 23, 25, 28, 31, 34, 37, 41, 45, 50, 55, 60, 66, 73,
    80, 88, 97, 107, 118, 130, 143, 157, 173, 190, 209, 230, 253, 279, 307, 337, 371, 408, 449, 494,
    544, 598, 658, 724, 796, 876, 963, 1060, 1166, 1282, 1411, 1552, 1707, 1878, 2066, 2272, 2499,
    2749, 3024, 3327, 3660, 4026, 4428, 4871, 5358, 5894, 6484, 7132, 7845, 8630, 9493, 10442,
    11487, 12635, 13899, 15289, 16818, 18500, 20350, 22385, 24623, 27086, 29794, 32767,
)
# fmt: on
ADPCM_SCALE_CHANGES = (-1, -1, -1, -1, 2, 4, 6, 8)


def soft_clip(m: Library, sample: Array, drive: Array) -> Outputs:
    return m.xp.tanh(drive * sample), abs(sample) > 1


def fft(m: Library, signal: Array) -> Outputs:
    return (m.xp.fft.fft(signal),)


def fir_bank(m: Library, audio: Array, filters: Array) -> Outputs:
    taps, length = filters.shape[1], audio.shape[1]
    delayed = m.xp.stack([audio[:, taps - 1 - k : length - k] for k in range(taps)], 1)
    return (m.mm(filters, delayed),)


def adpcm(m: Library, packed: Array, level: Array, scale: Array) -> Outputs:
    xp = m.xp
    steps, changes = (m.do.constant(table, scale) for table in (ADPCM_STEPS, ADPCM_SCALE_CHANGES))

    def decode(state: Outputs, code: Array) -> tuple[Outputs, Array]:
        level, scale = state
        step = steps[scale]
        change = step >> 3
        for bit in range(3):
            change = change + xp.where(code & (4 >> bit) != 0, step >> bit, 0)
        level = xp.clip(xp.where(code & 8 != 0, level - change, level + change), -32768, 32767)
        return (level, xp.clip(scale + changes[code & 7], 0, len(ADPCM_STEPS) - 1)), level

    both = m.do.cast(T(packed), xp.int32)
    codes = xp.stack([both & 15, both >> 4], 1).reshape(-1, len(packed))
    _, levels = m.do.scan(decode, (level, scale), codes)
    return (m.do.cast(T(levels), xp.float32) / 32768,)


def mimo(m: Library, channel: Array, received: Array, noise: Array) -> Outputs:
    matched = T(channel.conj())
    gram = m.mm(matched, channel) + noise * m.eye(channel.shape[-1], noise)
    return (m.solve_spd(gram, m.mm(matched, received[..., None]))[..., 0],)


def sensor_modes(m: Library, window: Array) -> Outputs:
    centred = window - window.mean(1)[:, None]
    power = -m.xp.linalg.eigvalsh(-m.mm(T(centred), centred))
    return (power / power.sum(-1)[:, None],)


def moving_average(m: Library, price: Array, elapsed: Array, memory: Array) -> Outputs:
    def compose(first: Outputs, then: Outputs) -> Outputs:
        return first[0] * then[0], first[1] * then[0] + then[1]

    kept = m.xp.exp(-elapsed / memory)
    return (m.do.associative_scan(compose, (kept, (1 - kept) * price))[1],)


def viterbi(m: Library, reading: Array, level: Array, log_transition: Array) -> Outputs:
    xp = m.xp

    def forward(score: Array, heard: Array) -> tuple[Array, Array]:
        through = score[:, :, None] + log_transition
        came_from = m.do.cast(through.argmax(1), xp.uint8)
        return xp.amax(through, 1) - (heard[:, None] - level) ** 2 / 2, came_from

    def back(state: Array, came_from: Array) -> tuple[Array, Array]:
        return m.do.cast(m.do.pick(came_from, state), state.dtype), m.do.cast(state, xp.uint8)

    score, came_from = m.do.scan(forward, -((reading[:, :1] - level) ** 2) / 2, T(reading)[1:])
    first, later = m.do.scan(back, score.argmax(1), xp.flip(came_from, (0,)))
    path = xp.concatenate([m.do.cast(first, xp.uint8)[None], xp.flip(later, (0,))])
    return T(path), xp.amax(score, 1)


def attention(m: Library, Q: Array, K: Array, V: Array, temperature: Array) -> Outputs:
    """It computes in 32 bits, as the program does."""
    q, k, v = (m.do.cast(a, temperature.dtype) for a in (Q, K, V))
    token = m.do.count(q.shape[1], q)
    scores = m.xp.where(token[:, None] >= token, m.mm(q, T(k)) / temperature, -inf)
    weights = m.xp.exp(scores - m.xp.amax(scores, -1)[..., None])
    return (m.do.cast(m.mm(weights / weights.sum(-1)[..., None], v), Q.dtype),)


def kalman_track(m: Library, x: Array, P: Array, z: Array, *model: Array) -> Outputs:
    def step(estimate: Outputs, measured: Array) -> tuple[Outputs, Array]:
        estimate = kalman(m, estimate[0], estimate[1], measured, *model)
        return estimate, estimate[0]

    return (m.do.scan(step, (x, P), z.swapaxes(0, 1))[1].swapaxes(0, 1),)


def joseph_track(
    m: Library, x: Array, P: Array, z: Array, F: Array, Q: Array, H: Array, R: Array
) -> Outputs:
    eye = m.eye(len(F), F)

    def step(estimate: Outputs, measured: Array) -> tuple[Outputs, Array]:
        x, P = m.mv(F, estimate[0]), m.mm(m.mm(F, estimate[1]), T(F)) + Q
        is_seen = ~m.xp.isnan(measured).any(-1)[:, None, None]
        HP = m.mm(H, P)
        K = T(m.solve_spd(m.mm(HP, T(H)) + R, HP)) * is_seen
        x = x + m.mv(K, m.xp.where(is_seen[:, 0], measured, 0) - m.mv(H, x))
        J = eye - m.mm(K, H)
        return (x, m.mm(m.mm(J, P), T(J)) + m.mm(m.mm(K, R), T(K))), x

    (_, P), states = m.do.scan(step, (x, P), z.swapaxes(0, 1))
    return states.swapaxes(0, 1), P
