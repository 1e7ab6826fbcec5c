// Finds the GPU plug-in, and tells a rank that has no GPU from one whose GPU does not work.
#include "machine.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#define PLUGIN_FILE "libhetlin-cuda.so"

// A build folder has it beside the program, an installation in lib/hetlin, and a bundle in lib.
static const char *const PLUGIN_FOLDERS[] = {"", "/../lib/hetlin", "/../lib", "/lib"};
// Any of these shows that there is a driver. /dev/dxg is that of Windows' WSL.
static const char *const DRIVER_SIGNS[] = {"/dev/nvidiactl", "/dev/nvidia[0-9]*",
                                           "/proc/driver/nvidia", "/dev/dxg"};

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

// A device cgroup leaves the GPUs that it withholds in /dev, but refuses to open them.
static bool opens(const char *path) {
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0;
}

static bool any_file(const char *root, const char *pattern, bool (*passes)(const char *path)) {
    char rooted[PATH_MAX];
    snprintf(rooted, sizeof rooted, "%s%s", root, pattern);
    glob_t matches = {0};
    bool found = false;
    if (glob(rooted, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && !found; i++)
            found = passes(matches.gl_pathv[i]);
    globfree(&matches);
    return found;
}

static bool driver_is_present(const char *root, Error *why) {
    for (int i = 0; i < COUNT_OF(DRIVER_SIGNS); i++)
        if (any_file(root, DRIVER_SIGNS[i], exists))
            return true;
    return fail(why, "no NVIDIA driver or device was found");
}

// NoDevFiles is what Slurm sets for a job that asked for no GPU.
static bool environment_grants_gpus(Error *why) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && !*visible)
        return fail(why, "CUDA_VISIBLE_DEVICES is empty");
    if (visible && (strcmp(visible, "-1") == 0 || strcmp(visible, "NoDevFiles") == 0))
        return fail(why, "CUDA_VISIBLE_DEVICES is %s", visible);
    return true;
}

static bool find_near_program(const char *root, char *path, Error *why) {
    char program[PATH_MAX] = "";
    snprintf(path, PATH_MAX, "%s/proc/self/exe", root);
    if (readlink(path, program, sizeof program - 1) < 0)
        return fail(why, "cannot look for " PLUGIN_FILE ": %s: %s", path, strerror(errno));
    const char *folder = dirname(program);
    for (int i = 0; i < COUNT_OF(PLUGIN_FOLDERS); i++)
        if (snprintf(path, PATH_MAX, "%s%s/" PLUGIN_FILE, folder, PLUGIN_FOLDERS[i]) < PATH_MAX &&
            exists(path))
            return true;
    return fail(why,
                PLUGIN_FILE " is not in %s, nor in ../lib/hetlin, ../lib or lib from there: "
                            "build with nvcc, set HETLIN_GPU_PLUGIN, or use --gpu off",
                folder);
}

// A plug-in that is accepted stays loaded: the CUDA runtime leaves threads and exit handlers.
static const GpuPlugin *load_plugin(const char *path, Error *why) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const GpuPlugin *plugin = library ? dlsym(library, GPU_PLUGIN_SYMBOL) : NULL;
    if (plugin && plugin->abi == GPU_PLUGIN_ABI)
        return plugin;
    if (plugin)
        fail(why, "%s is from another build of hetlin: its interface is version %d, not %d", path,
             plugin->abi, GPU_PLUGIN_ABI);
    else
        fail(why, "cannot load the GPU plug-in %s: %s (is CUDA in LD_LIBRARY_PATH?)", path,
             dlerror());
    if (library)
        dlclose(library);
    return NULL;
}

GpuOutcome gpu_search_under(const char *root, const GpuPlugin **plugin, RankResources *resources,
                            Error *why) {
    *plugin = NULL;
    resources->gpu_count = 0;
    if (!environment_grants_gpus(why))
        return GPU_NONE_GRANTED;

    char path[PATH_MAX];
    const char *named = getenv_filled("HETLIN_GPU_PLUGIN");
    if (named && !realpath(named, path)) {
        fail(why, "HETLIN_GPU_PLUGIN=%s: %s", named, strerror(errno));
        return GPU_UNUSABLE;
    }
    if (!named && !driver_is_present(root, why))
        return GPU_NONE_GRANTED; // without mapping cuBLAS, which is huge
    if (named || find_near_program(root, path, why))
        *plugin = load_plugin(path, why);
    if (!*plugin)
        return any_file(root, "/dev/nvidia[0-9]*", opens) ? GPU_UNUSABLE : GPU_NONE_GRANTED;

    int count = (*plugin)->list(resources->gpus, why);
    resources->gpu_count = larger(count, 0);
    return count > 0 ? GPU_FOUND : count == 0 ? GPU_NONE_GRANTED : GPU_UNUSABLE;
}

GpuOutcome gpu_search(const GpuPlugin **plugin, RankResources *resources, Error *why) {
    return gpu_search_under("", plugin, resources, why);
}
