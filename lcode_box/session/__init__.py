"""The one place that wires the parts together."""

from lcode_box.session.models import wishes
from lcode_box.session.session import Session, open_session

__all__ = ["Session", "open_session", "wishes"]
