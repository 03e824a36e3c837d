// The forms of a report. In each, text from an artifact stays text.
#pragma once

#include "verifier/model/report.h"

namespace canon {

struct TextStyle {
  bool verbose = false;
  bool colour = false;
};

std::string text_report(const Report& report, const TextStyle& style);
std::string json_report(const Report& report);
std::string junit_report(const Report& report);
std::string markdown_report(const Report& report);
std::string sarif_report(const Report& report);
std::string html_report(const Report& report);

using ReportWriter = std::string (*)(const Report&);
// By extension. Throws Failure for one that names no form.
ReportWriter writer_for(std::string_view path);

}  // namespace canon
