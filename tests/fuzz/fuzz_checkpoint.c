// The input is a checkpoint, as forge.h takes it. Its finished tests are reported, and its matrix
// is loaded at a place in a grid that the input's length picks.
#include "bench/driver/test_run.h"
#include "forge.h"
#include "record/burn_in.h"
#include "report/text/report.h"

#include <sanitizer/lsan_interface.h>

enum { LARGEST_ORDER_LOADED = 64 };

static Job job;
static CpuDevice *cpu;
// The samples' problems. The last takes its N from the checkpoint, if that says "max".
static Request *in_fp64, *in_bf16, *sized_in_bf16;

// From the heap, where the sanitizer sees each buffer's ends.
static void *allocate(Device *device, int64_t bytes, Error *why) {
    (void)device, (void)why;
    return new_array(bytes, 1);
}

static void release(Device *device, void *memory, int64_t bytes) {
    (void)device, (void)bytes;
    free(memory);
}

typedef struct {
    Report report;
    const Sweep *sweep;
    const JobProfile *job;
    BurnIn *burn_in;
} Recall;

static bool recall_test(void *context, int64_t index, json_t *saved) {
    Recall *recall = context;
    const TestCase asked = sweep_test(recall->sweep, index % sweep_length(recall->sweep));
    Arena arena = {0};
    const RecordedTest test =
        describe_earlier_test(recall->report.settings, recall->job, saved, asked, &arena);
    report_test(&recall->report, &test, NULL, NULL);
    burn_in_add_earlier(recall->burn_in, index, &test);
    arena_free(&arena);
    return true;
}

static void recall_tests(const Checkpoint *checkpoint, const Request *request) {
    static RankProfile rank;
    const JobProfile profile = {.ranks = 1, .profiles = &rank};
    const RunSettings settings = run_settings(request);
    Recall recall = {report_open(settings, stdout), &request->sweep, &profile,
                     burn_in_open(settings, &profile)};
    const bool visited = journal_visit(checkpoint_finished_tests(checkpoint), recall_test, &recall);
    assert(visited);
    Arena arena = {0};
    const RecordedBurnIn verdict = burn_in_verdict(recall.burn_in, &arena);
    report_end(&recall.report, &verdict, false);
    burn_in_close(recall.burn_in);
    arena_free(&arena);

    // The next save writes the unfinished test again.
    TestResult so_far = {.test = sweep_test(&request->sweep, 0), .status = TEST_STOPPED};
    const EarlierParts earlier =
        read_earlier_parts(checkpoint_unfinished_test(checkpoint), &so_far.lists);
    so_far.start = earlier.start;
    so_far.seconds = earlier.saves.earlier_seconds;
    so_far.saves = earlier.saves;
    so_far.guard = earlier.guard;
    json_decref(result_json(settings, &profile, &so_far));
    arena_free(&so_far.lists.memory);
}

static void check_entries(const Problem *problem) {
    const Layout *layout = problem->layout;
    for (int64_t i = 0; i < axis_size(&layout->rows); i++)
        for (int64_t j = 0; j < axis_local(&layout->columns, layout->width); j++) {
            const double entry = view_get(problem->storage->matrix.at[HOST], i, j);
            assert(entry == 0 || entry == forged_entry(axis_global(&layout->rows, i),
                                                       axis_global(&layout->columns, j)));
        }
}

static void load_matrix(Checkpoint *checkpoint, TestCase test, size_t choice) {
    test.nb = 1 + (int64_t)(choice % 7);
    test.p = 1 + (int)(choice % 2);
    test.q = 1 + (int)(choice % 3);
    const GridPosition position =
        grid_position((int)(choice % 5) % (test.p * test.q), test.p, test.q, false);
    const Devices devices = {.cpu = cpu};
    const StorageShape shape = storage_shape(devices, 0, &(Rates){0}, &test, position);
    Storage storage;
    storage_plan(&storage, &shape);
    Layout layout = layout_create(test.n, test.nb, position, method_for(test.precision));
    const Problem problem = {devices, scheduler_open(devices, (SchedulerObserver){0}), &layout,
                             .storage = &storage};
    Error why = {0};
    const bool ready = storage_allocate(&storage, devices, &why) &&
                       checkpoint_attach(checkpoint, &problem, (WriterSetup){0}, &why);
    assert(ready);
    if (checkpoint_load(checkpoint, &why))
        check_entries(&problem);
    else
        assert(*why.text);
    checkpoint_detach(checkpoint);
    scheduler_close(problem.scheduler);
    layout_destroy(&layout);
    storage_release(&storage, devices);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    const Path folder = scratch_path(".");
    in_fp64 = request_of("-n 3,29 --checkpoint %s", folder.text);
    in_bf16 = request_of("-n 29 --precision bf16 --checkpoint %s", folder.text);
    sized_in_bf16 = request_of("-n max --precision bf16 --checkpoint %s", folder.text);
    Error why;
    blas_prepare_environment();
    __lsan_disable(); // MPI's libraries keep memory from their start
    const bool started = job_start(&job, (FailureHandler){0}, &why);
    __lsan_enable();
    Blas *blas = blas_load("", &(BlasIdentity){0}, &why);
    assert(started && blas);
    cpu = or_exit(cpu_open(&(CpuSetup){.threads = 1, .main_computes = true, .blas = blas}, &why));
    cpu->device.allocate = allocate;
    cpu->device.release = release;
    return 0;
}

// The data files keep their lengths, or the manifest would lose track of their indices.
size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed) {
    enum { WORD_BYTES = 4 };
    const size_t files = strnlen(data, size) + 1;
    if (seed % 3 != 0 || files + WORD_BYTES > size)
        return mutate_json(data, size, room, seed);
    char *word = data + files + rand_r(&seed) % ((size - files) / WORD_BYTES) * WORD_BYTES;
    if (rand_r(&seed) % 4 == 0)
        LLVMFuzzerMutate(word, WORD_BYTES, WORD_BYTES);
    else
        memcpy(word, &(uint32_t){rand_r(&seed) % 32}, WORD_BYTES);
    return size;
}

static bool mentions(const char *data, size_t size, const char *text) {
    return memmem(data, size, text, strlen(text)) != NULL;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    static Request request;
    request = *(mentions(data, size, "[\"fp64\"]") ? in_fp64
                : mentions(data, size, "\"max\"")  ? sized_in_bf16
                                                   : in_bf16);
    forge_checkpoint(data, size, request.sweep.values[0].precision);
    Error why = {0};
    Checkpoint *checkpoint =
        checkpoint_open(&job, request.run.checkpoint_path, &request.outputs, &request.sweep, &why);
    if (checkpoint) {
        const ResumePoint resume_point = checkpoint_resume_point(checkpoint);
        const TestCase test =
            sweep_test(&request.sweep, resume_point.finished_tests % sweep_length(&request.sweep));
        recall_tests(checkpoint, &request);
        if (resume_point.column > 0 && test.n <= LARGEST_ORDER_LOADED)
            load_matrix(checkpoint, test, size);
        checkpoint_close(checkpoint, false);
    } else {
        assert(*why.text);
    }
    remove_forgery();
    return 0;
}
