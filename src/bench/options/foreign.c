// The options of NVIDIA's and Intel's HPL, and of rocHPL. Each is taken as one of hetlin's, or is
// refused with what to do instead.
#include "parser.h"

static const char NVIDIA[] = "NVIDIA's HPL", NVIDIA_MXP[] = "NVIDIA's HPL-MxP",
                  INTEL[] = "Intel's HPL", ROCHPL[] = "rocHPL";
static const char ON_GPUS[] = "hetlin divides a node's GPUs among its ranks itself, and "
                              "CUDA_VISIBLE_DEVICES limits its choice";
static const char ON_FRACTION[] = "leave it out, since hetlin cuts the update into parts itself; "
                                  "--split is something else, the GPU's share";
static const char ON_MXP_GRID[] = "hetlin's spelling is --grid PxQ, with --precision fp16";

static const ForeignOption foreign_options[] = {
    {"--dat", NVIDIA, MEANS_FILE, "FILE"},
    {"--cpu-cores-per-rank", NVIDIA, MEANS_SAME, "--threads"},
    {"--cpu-affinity", NVIDIA, MEANS_OTHER,
     "hetlin divides the cores that the launcher or taskset gives it; hetlin plan shows how"},
    {"--mem-affinity", NVIDIA, MEANS_OTHER, "hetlin puts a rank's memory beside its cores itself"},
    {"--gpu-affinity", NVIDIA, MEANS_OTHER, ON_GPUS},
    {"--ucx-affinity", NVIDIA, MEANS_OTHER, "set UCX_NET_DEVICES for the MPI library"},
    {"--ucx-tls", NVIDIA, MEANS_OTHER, "set UCX_TLS for the MPI library"},
    {"--config", NVIDIA, MEANS_OTHER, "hetlin divides the node itself; hetlin plan shows how"},
    {"--cuda-compat", NVIDIA, MEANS_OTHER, "put CUDA's compat folder on LD_LIBRARY_PATH"},
    {"--no-multinode", NVIDIA, MEANS_OTHER, "leave it out, since one node needs no option"},
    {"--exec-name", NVIDIA, MEANS_OTHER, "leave it out, since hetlin is the program itself"},
    {"--xhpl-ai", NVIDIA, MEANS_OTHER, "hetlin's spelling is --precision fp16"},
    // Taken as they are, these would run HPL for someone who asked for HPL-MxP.
    {"--n", NVIDIA_MXP, MEANS_OTHER, "hetlin's spelling is -n N, with --precision fp16"},
    {"--nprow", NVIDIA_MXP, MEANS_OTHER, ON_MXP_GRID},
    {"--npcol", NVIDIA_MXP, MEANS_OTHER, ON_MXP_GRID},
    {"--nporder", NVIDIA_MXP, MEANS_OTHER, "hetlin takes it from PMAP, on line 9 of an HPL.dat"},
    {"--sloppy-type", NVIDIA_MXP, MEANS_OTHER, "hetlin's spelling is --precision FORMAT"},
    {"--test-loop", NVIDIA_MXP, MEANS_OTHER, "hetlin's spelling is --repeat K"},
    {"-b", INTEL, MEANS_SAME, "--nb"},
    {"-p", INTEL, MEANS_ROWS, "--grid"},
    {"-q", INTEL, MEANS_COLUMNS, "--grid"},
    {"-m", INTEL, MEANS_OTHER, "hetlin takes a share of the memory, as in -n 80%"},
    {"-N", ROCHPL, MEANS_SAME, "-n"},
    {"--sizeN", ROCHPL, MEANS_SAME, "-n"},
    {"--NB", ROCHPL, MEANS_SAME, "--nb"},
    {"-NB", ROCHPL, MEANS_SAME, "--nb"},
    {"--sizeNB", ROCHPL, MEANS_SAME, "--nb"},
    {"-P", ROCHPL, MEANS_ROWS, "--grid"},
    {"--ranksP", ROCHPL, MEANS_ROWS, "--grid"},
    {"-Q", ROCHPL, MEANS_COLUMNS, "--grid"},
    {"--ranksQ", ROCHPL, MEANS_COLUMNS, "--grid"},
    {"-i", ROCHPL, MEANS_FILE, "FILE"},
    {"--input", ROCHPL, MEANS_FILE, "FILE"},
    {"--it", ROCHPL, MEANS_SAME, "--repeat"},
    {"-it", ROCHPL, MEANS_SAME, "--repeat"},
    {"-h", ROCHPL, MEANS_SAME, "--help"},
    {"-f", ROCHPL, MEANS_OTHER, ON_FRACTION},
    {"--frac", ROCHPL, MEANS_OTHER, ON_FRACTION},
    {"--devices", ROCHPL, MEANS_OTHER, ON_GPUS},
};

const ForeignOption *foreign_find(const char *word, const char **value) {
    for (int i = 0; i < COUNT_OF(foreign_options); i++) {
        const char *name = foreign_options[i].name;
        if (!starts_with(word, name))
            continue;
        const char *rest = word + strlen(name);
        const bool is_letter = strlen(name) == strlen("-P");
        *value = *rest == '\0' ? NULL : rest + !is_letter;
        if (*rest == '\0' || (is_letter ? count_digits(rest) > 0 : *rest == '='))
            return &foreign_options[i];
    }
    return NULL;
}

// The last one, or NULL. A `program` of NULL stands for any.
static Given *find_given(const Arguments *arguments, const char *program, Meaning meaning) {
    for (int i = arguments->count - 1; i >= 0; i--) {
        const ForeignOption *option = arguments->options[i].foreign;
        if (option && option->meaning == meaning && (!program || option->program == program))
            return &arguments->options[i];
    }
    return NULL;
}

// -p and -q are the whole grid to Intel, but one node's part of it to rocHPL.
static bool check_small_letters(const Arguments *arguments, Error *why) {
    const Given *rows = find_given(arguments, INTEL, MEANS_ROWS),
                *small = rows ? rows : find_given(arguments, INTEL, MEANS_COLUMNS);
    for (int i = 0; small && i < arguments->count; i++) {
        const ForeignOption *option = arguments->options[i].foreign;
        if (option && option->program == ROCHPL && !same_text(option->ours, "--help"))
            return fail(why,
                        "beside %s, %s is rocHPL's grid within a node, which hetlin does not "
                        "take; leave out -p and -q, and give the whole grid as --grid PxQ",
                        option->name, small->foreign->name);
    }
    return true;
}

static bool read_side(const Given *side, int64_t *ranks, Error *why) {
    Error cause;
    return scan_integer(side->value, (Bounds){1, MAX_RANKS}, ranks, &cause) ||
           fail(why, "%s: %s %s", side->foreign->name, excerpt(side->value).text, cause.text);
}

// The later of the two becomes --grid.
static bool join_grid(Arguments *arguments, Error *why) {
    Given *rows = find_given(arguments, NULL, MEANS_ROWS),
          *columns = find_given(arguments, NULL, MEANS_COLUMNS);
    if (!rows && !columns)
        return true;
    if (!rows || !columns)
        return fail(why, "%s gives one side of the grid; give both, as in --grid 2x4",
                    (rows ? rows : columns)->foreign->name);
    int64_t p, q;
    if (!read_side(rows, &p, why) || !read_side(columns, &q, why))
        return false;
    snprintf(arguments->grid, sizeof arguments->grid, "%dx%d", (int)p, (int)q);
    Given *later = rows > columns ? rows : columns;
    *later = (Given){option_named("--grid"), arguments->grid, later->foreign};
    return true;
}

// Given a file, rocHPL takes N, NB and the grid from it alone.
static void yield_to_file(Arguments *arguments) {
    static const char *const problem[] = {"-n", "--nb", "--grid", NULL};
    for (int i = 0; i < arguments->count; i++) {
        const ForeignOption *option = arguments->options[i].foreign;
        if (option && option->program == ROCHPL && prefix_length(option->ours, problem) > 0) {
            string_append(&arguments->overruled, " ", "%s", option->name);
            arguments->options[i] = (Given){0};
        }
    }
}

bool foreign_translate(Arguments *arguments, Error *why) {
    if (!check_small_letters(arguments, why))
        return false;
    if (find_given(arguments, ROCHPL, MEANS_FILE))
        yield_to_file(arguments);
    if (!join_grid(arguments, why))
        return false;
    const Given *file = find_given(arguments, NULL, MEANS_FILE);
    arguments->named_file = file ? file->value : NULL;
    int kept = 0;
    for (int i = 0; i < arguments->count; i++)
        if (arguments->options[i].option)
            arguments->options[kept++] = arguments->options[i];
    arguments->count = kept;
    return true;
}
