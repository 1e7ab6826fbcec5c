#include "rig_gpu.h"

#include <string.h>
#include <sys/mman.h>

static void give_up(void *context, const Error *why) {
    (void)context;
    fprintf(stderr, "%s\n", why->text);
    exit(EXIT_DEVICE_FAILED);
}

GpuDevice *open_gpu(void) {
    GpuIdentity gpus[MAX_GPUS];
    Error why;
    static GpuDevice *volatile gpu; // no leak: a scene may leave it to the end of its process
    gpu = NULL;
    if (hetlin_gpu_plugin.list(gpus, &why) > 0)
        gpu = hetlin_gpu_plugin.open(0, (FailureHandler){.fail = give_up}, &why);
    if (!gpu)
        give_up(NULL, &why);
    return gpu;
}

Timing finish(GpuDevice *gpu, Queue queue) {
    Timing timing;
    while (!gpu->device.collect(&gpu->device, queue, &timing))
        continue;
    return timing;
}

Timing run(GpuDevice *gpu, Operation operation) {
    gpu->device.submit(&gpu->device, QUEUE_PANEL, &operation);
    return finish(gpu, QUEUE_PANEL);
}

void upload(GpuDevice *gpu, Pair pair) {
    run(gpu, op_copy(pair.gpu, pair.host));
}

void download(GpuDevice *gpu, Pair pair) {
    run(gpu, op_copy(pair.host, pair.gpu));
}

static Pair allocate_pair(GpuDevice *gpu, Layout layout) {
    View host = view_packed((View){.by_columns = layout.by_columns}, layout.rows, layout.columns);
    host.stride = larger(host.stride, layout.stride);
    View device = host;
    device.place = GPU;

    const int64_t bytes = view_extent(host) * (int64_t)sizeof(double);
    Error why;
    host.data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(host.data, MAP_FAILED);
    device.data = gpu->device.allocate(&gpu->device, bytes, &why);
    if (!device.data || !gpu->pin(gpu, host.data, bytes, &why))
        give_up(NULL, &why);
    return (Pair){host, device};
}

Pair pair_new(GpuDevice *gpu, Layout layout) {
    static unsigned short seed[3] = {1, 2, 3};
    const Pair pair = allocate_pair(gpu, layout);
    for (int64_t i = 0; i < layout.rows; i++)
        for (int64_t j = 0; j < layout.columns; j++)
            *view_at(pair.host, i, j) = erand48(seed) - 0.5;
    upload(gpu, pair);
    return pair;
}

Pair pair_of_indices(GpuDevice *gpu, const int64_t *indices, int64_t count) {
    Pair pair = allocate_pair(gpu, (Layout){.rows = 1, .columns = count});
    pair.host.format = pair.gpu.format = INT64;
    memcpy(pair.host.data, indices, view_bytes(pair.host));
    upload(gpu, pair);
    return pair;
}

void pair_free(GpuDevice *gpu, Pair pair) {
    const int64_t bytes = view_extent(pair.host) * (int64_t)sizeof(double);
    gpu->device.release(&gpu->device, pair.gpu.data, bytes);
    gpu->unpin(gpu, pair.host.data);
    munmap(pair.host.data, bytes);
}
