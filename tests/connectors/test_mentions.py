import json

import polars as pl
import pytest

from oversight_health.connectors.identity.mentions import Mentions, phrases_of


@pytest.mark.parametrize(
    ("name", "text", "left"),
    [
        ("Ana Ruiz", "Ask ANA  RUIZ, or Ruiz, Ana.", "Ask X, or X."),
        ("Ana Ruiz", "ana.ruiz@corp.example and anaruiz_17", "X@corp.example and X_17"),
        ("Ana Ruiz", json.dumps({"to": "Dear\nAna Ruiz\u2019s team"}), json.dumps({"to": "Dear\nX\u2019s team"})),
        ("José Núñez", json.dumps(["José Núñez", "jose-nunez"]), '["X", "X"]'),
        ("José Núñez", "Jose\u0301 Nu\u0301n\u0303ez", "X"),
        ("田中太郎", "先に田中太郎さんへ", "先にXさんへ"),
        ("田中 太郎", json.dumps("先に田中太郎さんへ"), json.dumps("先にXさんへ")),
        ("Юлия Жук", "спроси ЮЛИЯ ЖУК", "спроси X"),
        ("Ana Ruiz", "Ana Silva, Diana Ruiz and Ana Ruizón", None),
        ("Lin An", "Li Nan", None),
        ("17", "Refund 17", None),
        ("U0417233", "<@U0417233>", "<@X>"),
    ],
)
def test_a_name_is_found_by_its_digests(name, text, left):
    mentions = Mentions("salt", dict.fromkeys(phrases_of(name, "salt"), "X"))
    assert mentions.replacements(pl.Series([text, None, ""])) == ({text: left} if left else {})
