# make bench-gpu   prove and measure the GPU path; BENCH_FOLDER receives the records, BENCH_STEPS picks steps

BENCH_C_SOURCES += $(wildcard tests/bench/gpu_*.c) tests/bench/paced_gpu.c
BENCH_LINT_FLAGS += $(PACKAGE_FLAGS)
BENCH_GPU_PROGRAMS := $(BUILD)/gpu-peers $(BUILD)/gpu-ratios
BENCH_FOLDER ?= $(BUILD)/bench-gpu-$(shell date -u +%Y%m%dT%H%M%SZ)

# Beside hetlin, so that they find the same plug-in.
$(BENCH_GPU_PROGRAMS): $(BUILD)/gpu-%: $(BUILD)/tests/bench/gpu_%.o $(LIBRARY)
	$(BRIEFLY)$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ -Wl,--as-needed $(LIBS)

$(BUILD)/tests/bench/libpaced-gpu.so: tests/bench/paced_gpu.c $(wildcard include/hetlin/*.h) $(BUILD)/flags
	@mkdir -p $(@D)
	$(BRIEFLY)$(CC) $(C_FLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC $< -o $@

.PHONY: bench-gpu bench-gpu-programs
bench-gpu-programs: $(BENCH_GPU_PROGRAMS)
test-programs: bench-gpu-programs $(BUILD)/tests/bench/libpaced-gpu.so
bench-gpu: all bench-gpu-programs
	BENCH_PROGRAMS=$(BUILD) tests/bench/bench-gpu $(BENCH_FOLDER) $(patsubst %,'%',$(BENCH_STEPS))

$(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/gpu_*.c)): $(BUILD)/flags
-include $(wildcard $(BUILD)/tests/bench/gpu_*.d)
-include tests/bench/cpu.mk
