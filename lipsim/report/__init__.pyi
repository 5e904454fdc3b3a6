from .recording_report import analyze as analyze
from .registry import Section as Section
from .sections import SECTIONS as SECTIONS
from .sections import section as section
