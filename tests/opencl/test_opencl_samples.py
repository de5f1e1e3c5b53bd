"""Every sample passes its check through OpenCL, and Oclgrind finds nothing wrong with it."""

import pytest
from opencl_programs import problems_in_oclgrind

import fus
from fus_compiler.planner.plan import make_plan
from fus_ir.types import DType
from gallery.catalogue import GALLERY

QUICK = {("kalman12", "embedded"), ("mesh_forces", "embedded"), ("sem_laplace", "generic")}
ON_A_GPU = ["kalman6", "kalman12", "ridge", "kalman_track", "icp", "sorted_share", "mesh_forces"]


def cases():
    for name in GALLERY:
        if name != "extern_quaternion":
            for arch in ("generic", "embedded"):
                marks = () if (name, arch) in QUICK else pytest.mark.long
                yield pytest.param(name, arch, marks=marks)


def built_for(name, arch):
    dag = GALLERY[name].dag
    if arch == "embedded" and any(v.dtype.real is DType.F64 for v in dag.main.values().values()):
        with pytest.raises(fus.Error, match="needs f64"):
            make_plan(dag, target="opencl", arch=arch)
        return None
    return fus.build(dag, make_plan(dag, target="opencl", arch=arch))


@pytest.mark.pocl
@pytest.mark.oclgrind
@pytest.mark.parametrize(("name", "arch"), list(cases()))
def test_a_sample_is_right_and_clean(name, arch):
    if built := built_for(name, arch):
        assert fus.check(built, 15 * 67).problems == ()
        elements = max(kernel.elements_per_block for kernel in built.library.kernels())
        assert problems_in_oclgrind(built, elements + 3, arch) == ()


@pytest.mark.parametrize("driver", [pytest.param("nvidia", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("name", ON_A_GPU)
def test_a_workload_is_right_on_a_gpu(name, driver):
    assert fus.check(built_for(name, "generic")).problems == ()
