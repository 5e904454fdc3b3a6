from .run import simulate as simulate
from .spikes.from_rates import sample_spikes as sample_spikes
