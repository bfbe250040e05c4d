from hypothesis import HealthCheck, settings

# Seeded, and with no deadline: the first example of a test may wait for a kernel to compile.
settings.register_profile(
    "kentroid",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("kentroid")
