"""The scripts that need more than spaces to find their words, as ranges for a character class."""

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
KATAKANA = "\u30a1-\u30fa\u30fc"
KANA = f"\u3041-\u3096{KATAKANA}"
HANGUL = "\uac00-\ud7a3"
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Burmese and Khmer, whose words only a dictionary can tell apart."""
