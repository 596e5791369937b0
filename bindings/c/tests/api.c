// Tests the C API: api SPIRV_FILE. CI runs it under valgrind.

#undef NDEBUG
#include <assert.h>
#include <eggshade.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 3, SMALL_STACK = 128 << 10 };

static char module[1 << 16];
static size_t module_size;

static const char WGSL[] = "override gain: f32 = 2;"
                           "@group(1) @binding(2) var<uniform> u: vec4f;"
                           "@fragment fn main(@location(0) v: f32) -> @location(0) f32 {"
                           "    return v * sqrt(exp2(u.x) * u.y + exp2(u.z) * u.w * gain); }";

static void succeeds(EggshadeError *error) {
    if (error) fprintf(stderr, "%s\n", eggshade_error_message(error));
    assert(!error);
}

static void fails(EggshadeError *error, const char *cause) {
    assert(error && strstr(eggshade_error_message(error), cause));
    eggshade_error_free(error);
}

static EggshadeOutput *optimized(const EggshadeOptions *options, const void *shader, size_t size) {
    EggshadeOutput *output;
    succeeds(eggshade_optimize(options, shader, size, &output));
    return output;
}

static bool are_equal(const EggshadeOutput *a, const EggshadeOutput *b) {
    size_t size = eggshade_output_size(a);
    return size == eggshade_output_size(b) && memcmp(eggshade_output_data(a), eggshade_output_data(b), size) == 0;
}

static void a_module_gains(void) {
    EggshadeOutput *output = optimized(NULL, module, module_size);
    const uint32_t *words = eggshade_output_data(output);
    assert((uintptr_t)words % sizeof *words == 0 && words[0] == 0x07230203);
    EggshadeReport report = eggshade_output_report(output);
    assert(report.changed && 0 < report.after.instructions && report.after.instructions < report.before.instructions);
    assert(!eggshade_output_warning(output, 0) && !eggshade_output_preshader(output));
    eggshade_output_free(output);
}

static void bad_input_gives_text_and_no_output(void) {
    EggshadeOutput *output = (EggshadeOutput *)module;
    fails(eggshade_optimize(NULL, module, module_size - 6, &output), "cut short");
    assert(!output);
    fails(eggshade_optimize(NULL, NULL, 0, &output), "empty");
    fails(eggshade_optimize(NULL, NULL, 4, &output), "`shader` is NULL");
    fails(eggshade_optimize(NULL, module, module_size, NULL), "`output` is NULL");
    assert(!eggshade_output_data(NULL) && !eggshade_output_size(NULL) && !*eggshade_error_message(NULL));
    eggshade_output_free(NULL);

    EggshadeOptions *options = eggshade_options_new();
    fails(eggshade_options_set(options, "colour", "red"), "`colour`");
    fails(eggshade_options_set(options, "target", "rdna9"), "rdna9");
    fails(eggshade_options_set(options, "small", "yes"), "true, false");
    fails(eggshade_options_set(options, "target", "\xff"), "not UTF-8");
    fails(eggshade_options_set(options, "target", NULL), "`value` is NULL");
    fails(eggshade_options_set(NULL, "small", "true"), "`options` is NULL");
    eggshade_options_free(options);
}

static void text_ends_with_a_zero_and_constants_are_baked(void) {
    EggshadeOptions *options = eggshade_options_new();
    succeeds(eggshade_options_set(options, "emit", "wgsl"));
    EggshadeOutput *kept = optimized(options, WGSL, strlen(WGSL));
    assert(strcmp(eggshade_output_data(kept), WGSL) == 0 && strstr(eggshade_output_warning(kept, 0), "`gain`"));
    succeeds(eggshade_options_set(options, "specialize", "gain=37"));
    EggshadeOutput *baked = optimized(options, WGSL, strlen(WGSL));
    assert(strstr(eggshade_output_data(baked), "37f"));
    eggshade_output_free(kept);
    eggshade_output_free(baked);
    eggshade_options_free(options);
}

static void a_preshader_is_saved_loaded_and_run(void) {
    EggshadeOptions *options = eggshade_options_new();
    succeeds(eggshade_options_set(options, "preshader", "0:7"));
    succeeds(eggshade_options_set(options, "preshader-name", "sky"));
    EggshadeOutput *output = optimized(options, WGSL, strlen(WGSL));
    assert(strstr(eggshade_preshader_c(eggshade_output_preshader(output)), "void sky_preshader("));
    EggshadePreshader *preshader;
    fails(eggshade_preshader_load("{", &preshader), "preshader");
    succeeds(eggshade_preshader_load(eggshade_preshader_json(eggshade_output_preshader(output)), &preshader));
    eggshade_output_free(output);
    eggshade_options_free(options);

    EggshadeBlock in = eggshade_preshader_input(preshader, 0), out = eggshade_preshader_output(preshader);
    assert(eggshade_preshader_input_count(preshader) == 1 && !in.push_constants && in.set == 1 && in.binding == 2);
    float uniforms[] = {1, 2, 1, 3}, block[4];
    assert(out.set == 0 && out.binding == 7 && out.size <= sizeof block);
    EggshadeBytes input = {uniforms, sizeof uniforms};
    succeeds(eggshade_preshader_run(preshader, &input, 1, block, sizeof block));
    assert(block[0] == 4);
    fails(eggshade_preshader_run(preshader, &input, 1, block, 2), "bytes");
    fails(eggshade_preshader_run(preshader, NULL, 0, block, sizeof block), "was given 0");
    eggshade_preshader_free(preshader);
}

static void *optimize_module(void *options) {
    return optimized(options, module, module_size);
}

static void threads_with_small_stacks_share_their_options(void) {
    EggshadeOptions *options = eggshade_options_new();
    succeeds(eggshade_options_set(options, "target", "hsw"));
    pthread_attr_t small;
    assert(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, SMALL_STACK) == 0);
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        assert(pthread_create(&threads[index], &small, optimize_module, options) == 0);
    }
    EggshadeOutput *expected = optimize_module(options);
    for (int index = 0; index < THREADS; index++) {
        void *output;
        assert(pthread_join(threads[index], &output) == 0 && are_equal(output, expected));
        eggshade_output_free(output);
    }
    pthread_attr_destroy(&small);
    eggshade_output_free(expected);
    eggshade_options_free(options);
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    assert(file);
    module_size = fread(module, 1, sizeof module, file);
    fclose(file);

    a_module_gains();
    bad_input_gives_text_and_no_output();
    text_ends_with_a_zero_and_constants_are_baked();
    a_preshader_is_saved_loaded_and_run();
    threads_with_small_stacks_share_their_options();
    printf("eggshade %s: the C API works\n", eggshade_version());
    return 0;
}
