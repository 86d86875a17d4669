from copy import deepcopy
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from aiayn.base.errors import UserError
from aiayn.data.vocabulary import EOS
from aiayn.decoding.ensemble import Ensemble
from aiayn.models.packing import Packed
from aiayn.report.attention import attention_image, attention_maps
from project import STORED_MODEL, Project, browser_page
from small import CPU

MARKUP = 'The dog </script><img src=x onerror="window.ran=1"> & $x_1$ <!-- {{data}} 猫'


@pytest.fixture(scope="module")
def ensemble():
    return Ensemble.load([STORED_MODEL])


def test_the_weights_are_those_of_equation_1(ensemble):
    [model], sentence = ensemble.models, "The dog sees a small child."
    s, uses = model.settings, attention_maps(ensemble, sentence, "Der Hund.").uses
    for use in uses:
        assert use.weights.shape == (s.N, s.h, len(use.queries), len(use.keys))
        np.testing.assert_allclose(use.weights.sum(axis=3), 1, atol=1e-5)
    assert not np.triu(uses[1].weights, k=1).any()
    assert (uses[2].queries, uses[2].keys) == (uses[1].queries, uses[0].keys)

    pieces = torch.tensor([*ensemble.vocabulary.encode([sentence])[0], EOS])
    model = deepcopy(model).cpu()
    x, block = model.embed(Packed.of([pieces.tolist()], CPU)), model.encoder[0].self_attention
    Q, K = (W(x).view(len(x), s.h, s.d_k).transpose(0, 1) for W in (block.W_Q, block.W_K))
    expected = (Q @ K.mT / s.d_k**0.5).softmax(dim=2).detach()
    np.testing.assert_allclose(uses[0].weights[0], expected, atol=1e-5)


def test_images_hold_all_three_uses_and_text_stays_text(ensemble, tmp_path):
    maps = attention_maps(ensemble, f"{MARKUP}\x01", "Der Hund.")
    text = " ".join(ElementTree.fromstring(attention_image(maps, "svg", 2, 1)).itertext())
    assert all(use.title in text for use in maps.uses)
    assert all(word in text for word in (*MARKUP.split(), "layer 2", "head 1"))
    assert "layer 1" not in text
    Project(tmp_path).command("attention", STORED_MODEL, "A dog.", "--layer", 1, "-o", "a.png")
    assert imread(tmp_path / "a.png").std() > 0.1
    with pytest.raises(UserError, match="layer is 9, but the model has"):
        attention_image(maps, "svg", 9, None)


@pytest.mark.parametrize("sentence", [" ", "dog " * 500])
def test_a_sentence_that_cannot_be_shown_is_refused(ensemble, sentence):
    with pytest.raises(UserError, match="Give one with 1 to 100"):
        attention_maps(ensemble, sentence, None)


@pytest.mark.slow
def test_the_page_in_a_browser(ensemble, tmp_path):
    Project(tmp_path).command("attention", STORED_MODEL, MARKUP, "-o", "a.html")
    maps = attention_maps(ensemble, MARKUP, None)
    address = (tmp_path / "a.html").as_uri()
    events = []
    with browser_page(address) as page:
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.goto(address)
        assert page.inner_text("h1") == MARKUP
        assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)
        for layer, head in ((0, 0), (1, 3)):
            page.select_option("#layer", label=str(layer + 1))
            page.select_option("#head", label=str(head + 1))
            for use, section in zip(maps.uses, page.locator("section").all(), strict=True):
                assert section.locator(".keys bdi").all_inner_texts() == use.keys
                section.locator(".queries .token").nth(2).hover()
                shown = list(map(float, section.locator(".keys small").all_inner_texts()))
                np.testing.assert_allclose(shown, use.weights[layer, head, 2], atol=0.006)
    assert events == [address]


@given(pieces=st.lists(st.integers(3, 300)))
def test_any_pieces_get_one_label_each(ensemble, pieces):
    assert len([label.encode() for label in ensemble.vocabulary.labels(pieces)]) == len(pieces)
