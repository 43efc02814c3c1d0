"""Finding and masking secrets. A false alarm hides the user's data, so a name alone is seldom enough.

A secret is found in four ways:

    shapes     it can be nothing but a credential, such as `sk-…` or the password in a URL
    bindings   the text gives it to a name, and `names.is_secret` says so of the two
    tables     it stands in a column with such a name
    known      it has been learnt, from the environment, a file or a variable. A value survives any reshaping

`sources` reads the environment and those files, and `masking` is the one step that uses all four.

Everything here may be called from any thread, and takes time in proportion to the text.
"""

from turnwise._secrets.masking import (
    holds_secret,
    is_masking,
    is_secret,
    is_secret_name,
    is_secret_pair,
    learn,
    learn_from_code,
    mask,
    mask_json,
    mask_tokens,
    mask_values,
    secrets_in,
    set_masking,
)
from turnwise._secrets.names import MASK

__all__ = [
    "MASK",
    "holds_secret",
    "is_masking",
    "is_secret",
    "is_secret_name",
    "is_secret_pair",
    "learn",
    "learn_from_code",
    "mask",
    "mask_json",
    "mask_tokens",
    "mask_values",
    "secrets_in",
    "set_masking",
]
