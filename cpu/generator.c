// Jumping ahead in the generator's sequence.
#include "hetlin/generator.h"

// First `a`, then `b`.
static Jump combine(Jump a, Jump b) {
    return (Jump){a.multiplier * b.multiplier, a.increment * b.multiplier + b.increment};
}

Jump generator_jump(uint64_t steps) {
    Jump total = {1, 0};
    for (Jump power = {6364136223846793005U, 1}; steps > 0; steps /= 2) {
        if (steps % 2)
            total = combine(total, power);
        power = combine(power, power);
    }
    return total;
}

uint64_t generator_state(uint64_t index) {
    return jumped(100, generator_jump(index));
}
