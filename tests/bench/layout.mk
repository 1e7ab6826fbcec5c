# make bench-layout   plan 10,000 unequal ranks and a TSUBAME-like mix, and model their updates

BENCH_C_SOURCES += tests/bench/layout_model.c

$(BUILD)/layout-model: $(BUILD)/tests/bench/layout_model.o $(LIBRARY)
	$(BRIEFLY)$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ -lm

.PHONY: bench-layout
bench-layout: $(BUILD)/layout-model
	$<

$(BUILD)/tests/bench/layout_model.o: $(BUILD)/flags
-include $(BUILD)/tests/bench/layout_model.d
