from .recording_report import analyze as analyze
