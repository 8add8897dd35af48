package duck

// DuckDB's prebuilt library comes with the TPC's data generators, whose licence is not an open one.
// The linker takes their archives only for these two functions, so defining them here leaves both out.

/*
#include <stdint.h>

// Layout 2 of duckdb_extension_descriptor, whose header is not on the include path.
typedef struct {
	uint32_t version;
	void *set_error, *internal;
	const char *name, *extension_version, *api_version;
	void *entry_points[3];
	void (*database_callback)(void *database);
} descriptor;

static void do_nothing(void *database) {}

// A descriptor with a callback and no entry point is neither listed nor loaded as an extension.
static int32_t describe_absent(descriptor *out, const char *name) {
	out->version = 2;
	out->name = name;
	out->database_callback = do_nothing;
	return 0;
}

int32_t duckdb_extension_tpch_describe(descriptor *out) { return describe_absent(out, "without_tpch"); }
int32_t duckdb_extension_tpcds_describe(descriptor *out) { return describe_absent(out, "without_tpcds"); }
*/
import "C"
