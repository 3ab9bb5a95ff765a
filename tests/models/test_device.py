import pytest

from ske.models.device import has_kernels


@pytest.mark.parametrize(
    ("capability", "architectures", "expected"),
    [
        ((7, 0), ["sm_75", "sm_80", "compute_120"], False),  # V100, in a build for CUDA 13
        ((8, 9), ["sm_80", "sm_90"], True),
        ((9, 0), ["sm_80", "sm_86"], False),
        ((9, 0), ["sm_90a"], True),
        ((13, 0), ["sm_120", "compute_120"], True),
    ],
)
def test_gpu_needs_machine_code_of_its_major_version_or_earlier_ptx(
    capability, architectures, expected
):
    assert has_kernels(capability, architectures) == expected
