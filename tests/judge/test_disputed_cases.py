"""Two conformance cases store an answer that is itself off by more than their tolerance."""

import numpy as np
import onnx
import pytest


@pytest.mark.parametrize("name", ["test_dft_inverse", "test_dft_inverse_opset19"])
def test_the_inverse_dft_has_the_exact_answer_and_the_stored_one_does_not(graft, conformance, name):
    case = conformance / "node" / name
    signal, stored = (
        onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / file)).astype(np.float64)
        for file in ("input_0.pb", "output_0.pb")
    )
    spectrum = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
    exact = np.stack([spectrum.real, spectrum.imag], axis=-1)

    (found,) = graft.outputs(case / "model.onnx", case / "test_data_set_0", "--device", "reference").values()
    np.testing.assert_allclose(found, exact, rtol=1e-3, atol=1e-7)
    assert not np.allclose(stored, exact, rtol=1e-3, atol=1e-7)
    np.testing.assert_allclose(stored, exact, atol=1e-5)
