// optimize IN OUT [NAME VALUE]...
//
// Optimizes one shader through eggshade's C API. Each further pair is an option, such as `target rdna2`.

#include <eggshade.h>
#include <stdio.h>
#include <stdlib.h>

// Prints and frees an error, if there is one.
static bool succeeded(EggshadeError *error, const char *subject) {
    bool is_fine = error == NULL;
    if (!is_fine) fprintf(stderr, "%s: %s\n", subject, eggshade_error_message(error));
    eggshade_error_free(error);
    return is_fine;
}

// A file's content, to be freed, or NULL.
static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    char *content = NULL;
    bool is_whole = false;
    *size = 0;
    for (size_t capacity = 1 << 16; file && !ferror(file) && !is_whole; capacity *= 2) {
        char *grown = realloc(content, capacity);
        if (!grown) break;
        content = grown;
        *size += fread(content + *size, 1, capacity - *size, file);
        is_whole = feof(file);
    }
    if (!is_whole) {
        perror(path);
        free(content);
        content = NULL;
    }
    if (file) fclose(file);
    return content;
}

static bool write_file(const char *path, const void *content, size_t size) {
    FILE *file = fopen(path, "wb");
    bool is_written = file && fwrite(content, 1, size, file) == size;
    if (file && fclose(file) != 0) is_written = false;
    if (!is_written) perror(path);
    return is_written;
}

static bool optimize(const EggshadeOptions *options, const char *in, const char *out) {
    size_t size;
    char *shader = read_file(in, &size);
    EggshadeOutput *output = NULL;
    bool is_done = shader && succeeded(eggshade_optimize(options, shader, size, &output), in) &&
                   write_file(out, eggshade_output_data(output), eggshade_output_size(output));
    if (is_done) {
        const char *warning;
        for (size_t index = 0; (warning = eggshade_output_warning(output, index)); index++) {
            fprintf(stderr, "%s: warning: %s\n", in, warning);
        }
        EggshadeReport report = eggshade_output_report(output);
        printf("%s: %.0f -> %.0f instructions\n", in, report.before.instructions, report.after.instructions);
    }
    eggshade_output_free(output);
    free(shader);
    return is_done;
}

int main(int argc, char **argv) {
    if (argc < 3 || argc % 2 == 0) {
        fprintf(stderr, "usage: optimize IN OUT [NAME VALUE]...\n");
        return 2;
    }
    EggshadeOptions *options = eggshade_options_new();
    bool is_fine = true;
    for (int at = 3; is_fine && at < argc; at += 2) {
        is_fine = succeeded(eggshade_options_set(options, argv[at], argv[at + 1]), "optimize");
    }
    is_fine = is_fine && optimize(options, argv[1], argv[2]);
    eggshade_options_free(options);
    return is_fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
