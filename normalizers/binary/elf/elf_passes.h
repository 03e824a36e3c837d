// The passes of a program or shared library. No step moves or resizes anything that the loader maps.
#pragma once

#include "formats/binary/elf/debug_links.h"
#include "formats/binary/elf/tables.h"
#include "normalizers/engine/format.h"

namespace canon::elf {

Protections find_protections(const Reader& file);
// Other reasons why no byte of the file may change.
std::optional<Refusal> find_obstacle(const Reader& file);
// Why its symbols and strings may not move.
std::optional<Refusal> find_table_obstacle(const Reader& file);

Blob with_sorted_symbols(const Reader& file);
Blob with_sorted_strings(const Reader& file);
Blob with_fixed_temporary_names(const Reader& file);
// Empties .gnu_debuglink, and stores .gnu_debugdata uncompressed and without the file's build-id. Only this step
// and the next change the file's size.
Blob with_plain_debug_sections(const Reader& file);

// Writes the id into the note, the debuglink and .gnu_debugdata. The file has to have an id of the same size.
Blob with_build_id(const Reader& file, const NewBuildId& new_id);

// For each symbol, whether it shares its name with another that the same lookup could find. Then the first wins.
std::vector<bool> find_ambiguous_symbols(const SymbolTable& table);

// Throws Bug unless the loader would bind everything in `after` as in `before`.
void prove_same_bindings(const Reader& before, const Reader& after);

}  // namespace canon::elf
