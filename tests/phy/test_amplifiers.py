import numpy as np

import phy


def test_rapp_saturates_at_its_back_off():
    out = phy.Rapp(backoff_db=6, smoothness=3).apply(np.array([1e-3j, 10**0.3, -1e3]))
    np.testing.assert_allclose(out, [1e-3j, 10**0.3 * 2 ** (-1 / 6), -(10**0.3)], rtol=1e-6)


def test_saleh_is_the_published_tube_scaled_to_saturate_at_its_back_off():
    r, to_unit = np.linspace(0.1, 2, 20), 1.1517**0.5
    published = 2.1587 * r / (1 + 1.1517 * r**2) * np.exp(1j * 4.0033 * r**2 / (1 + 9.1040 * r**2))
    np.testing.assert_allclose(phy.Saleh(backoff_db=0).apply(r * to_unit) * 2.1587 / to_unit, published)
