"""The named (encoder, decoder) pairs."""

from semantic.networks.base import Network
from semantic.networks.compact import CompactDecoder, CompactEncoder
from semantic.networks.deepjscc import DeepJSCCDecoder, DeepJSCCEncoder
from semantic.networks.swin import SwinDecoder, SwinEncoder

PRESETS: dict[str, tuple[type[Network], type[Network]]] = {
    "compact": (CompactEncoder, CompactDecoder),
    "deepjscc": (DeepJSCCEncoder, DeepJSCCDecoder),
    "swinjscc": (SwinEncoder, SwinDecoder),
}
