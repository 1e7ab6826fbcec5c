// The search for the GPU plug-in, under made-up /dev and /proc trees.
#include "test_machine_fixtures.h"

#include <unistd.h>

// Compiles a library that starts as GpuPlugin does, and whose list returns `count`.
static void build_plugin(const char *root, const char *name, int abi, int count) {
    write_file(
        root, "plugin.c",
        "static int list(void *gpus, char *why) {\n"
        "    __builtin_strcpy(why, \"the plug-in's own reason\");\n"
        "    return COUNT;\n"
        "}\n"
        "struct { int abi; _Bool simulated; int (*list)(void *, char *); }\n" GPU_PLUGIN_SYMBOL
        " = {ABI, 0, list};\n");
    ScratchPath path = path_in(root, name);
    char command[3 * PATH_MAX];
    snprintf(command, sizeof command, "cc -shared -fPIC -DABI=%d -DCOUNT=%d %s/plugin.c -o %s", abi,
             count, root, path.text);
    assert_int_equal(system(command), 0);
}

static void install_program(const char *root) {
    ScratchPath program = path_in(root, "bin/hetlin"), link = path_in(root, "proc/self/exe");
    assert_int_equal(symlink(program.text, link.text), 0);
}

static void name_plugin(const char *root, const char *name) {
    ScratchPath path = path_in(root, name);
    setenv("HETLIN_GPU_PLUGIN", path.text, true);
}

static void assert_finds(const char *root, int count) {
    const GpuPlugin *plugin;
    RankResources resources;
    Error why;
    assert_int_equal(gpu_search_under(root, &plugin, &resources, &why), GPU_FOUND);
    assert_int_equal(plugin->abi, GPU_PLUGIN_ABI);
    assert_int_equal(resources.gpu_count, count);
}

static void assert_fails(const char *root, GpuOutcome outcome, const char *words) {
    const GpuPlugin *plugin;
    RankResources resources = {.gpu_count = 1};
    Error why;
    assert_int_equal(gpu_search_under(root, &plugin, &resources, &why), outcome);
    assert_int_equal(resources.gpu_count, 0);
    assert_mentions(&why, words);
}

static void the_plugin_is_loaded_only_where_there_is_a_driver(void **root) {
    install_program(*root);
    build_plugin(*root, "bin/libhetlin-cuda.so", GPU_PLUGIN_ABI, 2);
    assert_fails(*root, GPU_NONE_GRANTED, "no NVIDIA driver");
    const char *signs[] = {"dev/nvidiactl", "dev/nvidia3", "proc/driver/nvidia", "dev/dxg"};
    for (int i = 0; i < COUNT_OF(signs); i++) {
        write_file(*root, signs[i], "");
        assert_finds(*root, 2);
        ScratchPath sign = path_in(*root, signs[i]);
        remove(sign.text);
    }
}

static void the_places_are_tried_in_order(void **root) {
    install_program(*root);
    write_file(*root, "dev/nvidiactl", "");
    const char *places[] = {"bin/lib/libhetlin-cuda.so", "lib/libhetlin-cuda.so",
                            "bin/libhetlin-cuda.so"};
    for (int i = 0; i < COUNT_OF(places); i++) {
        build_plugin(*root, places[i], GPU_PLUGIN_ABI, i + 1);
        assert_finds(*root, i + 1);
    }
    name_plugin(*root, places[0]);
    assert_finds(*root, 1);
}

static void the_environment_can_withhold_every_gpu(void **root) {
    build_plugin(*root, "named.so", GPU_PLUGIN_ABI, 1);
    name_plugin(*root, "named.so");
    const char *values[] = {"", "-1", "NoDevFiles"};
    for (int i = 0; i < COUNT_OF(values); i++) {
        setenv("CUDA_VISIBLE_DEVICES", values[i], true);
        assert_fails(*root, GPU_NONE_GRANTED, "CUDA_VISIBLE_DEVICES");
    }
    setenv("CUDA_VISIBLE_DEVICES", "0", true);
    assert_finds(*root, 1);
}

static void a_missing_plugin_matters_only_if_a_gpu_was_granted(void **root) {
    install_program(*root);
    // A folder stands in for a withheld device: not even the superuser can open it for writing.
    path_in(*root, "dev/nvidia0/");
    write_file(*root, "dev/nvidiactl", "");
    assert_fails(*root, GPU_NONE_GRANTED, "libhetlin-cuda.so is not in");
    write_file(*root, "dev/nvidia1", "");
    assert_fails(*root, GPU_UNUSABLE, "libhetlin-cuda.so is not in");
}

static void a_faulty_plugin_is_explained(void **root) {
    name_plugin(*root, "named.so");
    assert_fails(*root, GPU_UNUSABLE, "HETLIN_GPU_PLUGIN=");
    write_file(*root, "named.so", "no library");
    assert_fails(*root, GPU_NONE_GRANTED, "file too short");
    write_file(*root, "dev/nvidia0", "");
    assert_fails(*root, GPU_UNUSABLE, "file too short");
    build_plugin(*root, "named.so", GPU_PLUGIN_ABI + 1, 1);
    assert_fails(*root, GPU_UNUSABLE, "another build");
}

static void the_plugin_has_the_last_word(void **root) {
    build_plugin(*root, "none.so", GPU_PLUGIN_ABI, 0);
    name_plugin(*root, "none.so");
    assert_fails(*root, GPU_NONE_GRANTED, "own reason");
    build_plugin(*root, "broken.so", GPU_PLUGIN_ABI, -1);
    name_plugin(*root, "broken.so");
    assert_fails(*root, GPU_UNUSABLE, "own reason");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_plugin_is_loaded_only_where_there_is_a_driver),
        scratch_test(the_places_are_tried_in_order),
        scratch_test(the_environment_can_withhold_every_gpu),
        scratch_test(a_missing_plugin_matters_only_if_a_gpu_was_granted),
        scratch_test(a_faulty_plugin_is_explained),
        scratch_test(the_plugin_has_the_last_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
