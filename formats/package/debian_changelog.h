// debian/changelog: entries with the newest first. Each ends in a line " -- NAME <ADDRESS>  DATE".
#pragma once

#include "support/bytes/blob.h"

namespace canon::debian_changelog {

// `packed` is compressed with gzip. None if it is damaged.
std::optional<i64> newest_date(const Blob& packed);

}  // namespace canon::debian_changelog
