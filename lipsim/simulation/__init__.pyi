from .from_rates import sample_spikes as sample_spikes
from .run import simulate as simulate
