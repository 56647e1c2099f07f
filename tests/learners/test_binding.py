import numpy as np

from gvf.learners.compiling.binding import bind
from gvf.learners.kernel import Features, project


def test_a_bound_kernel_reads_what_its_arrays_hold_now_and_takes_the_code_for_their_types():
    phi = Features(np.array([0, 2]), np.array([1.0, 2.0]))
    for dtype in (np.float64, np.float32, np.float64):
        weights = np.zeros((3, 2), dtype)
        sums = bind(project, weights, phi)
        weights[:] = [[1, 2], [3, 4], [5, 6]]
        assert sums().tolist() == [11, 14]
