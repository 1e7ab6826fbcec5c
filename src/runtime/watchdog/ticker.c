#include "state.h"

enum { STACK_BYTES = 256 << 10 };

void ticker_start(Ticker *self, void *(*run)(void *context), void *context) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sem_init(&self->stop, false, 0);
    self->started = pthread_create(&self->thread, &attributes, run, context) == 0;
    pthread_attr_destroy(&attributes);
}

bool ticker_wait(Ticker *self) {
    const struct timespec until = real_time_after(0.25);
    return sem_timedwait(&self->stop, &until) != 0;
}

void ticker_stop(Ticker *self) {
    if (!self->started)
        return;
    sem_post(&self->stop);
    pthread_join(self->thread, NULL);
    sem_destroy(&self->stop);
    self->started = false;
}
