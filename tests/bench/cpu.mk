# make bench   hetlin beside its peers on this machine's cores; see docs/reference/performance.md
#   XHPL=PATH      netlib HPL's program        MKL=PATH     MKL's libmkl_rt.so
#   BENCH_FLAGS    for tests/bench/bench.py, such as "--sizes 10000 --suites peers"

BENCH_C_SOURCES += tests/bench/cpu_peers.c

$(BUILD)/cpu-peers: $(BUILD)/tests/bench/cpu_peers.o $(LIBRARY)
	$(BRIEFLY)$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ -ldl -lm

.PHONY: bench
bench: $(BUILD)/hetlin $(BUILD)/cpu-peers
	python3 tests/bench/bench.py --build $(BUILD) $(if $(XHPL),--xhpl $(XHPL)) \
	    $(if $(MKL),--mkl $(MKL)) $(BENCH_FLAGS)
