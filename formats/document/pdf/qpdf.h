// qpdf 11.3's JSON.hh holds a vector of an incomplete type, which Clang 19 refuses in C++20. canon needs none of it.
#pragma once

#include <qpdf/DLL.h>

#if QPDF_MAJOR_VERSION == 11 && QPDF_MINOR_VERSION <= 3
#define JSON_HH
class JSON;
#endif

#include <qpdf/QPDF.hh>
