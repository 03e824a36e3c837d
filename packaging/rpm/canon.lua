-- Wraps the macros through which rpmbuild runs canon. macros.canon loads this file once for each spec.

local checks_are_fatal = (tonumber(rpm.expand("%{?_nonzero_exit_pkgcheck_terminate_build}")) or 0) ~= 0
local next_check_is_fatal = true
local package_list

canon_wrappers = {}

-- A body of several lines does not survive being defined again, so it stays in Lua.
local function wrap(name, wrapper)
  local old = macros[name] and rpm.expand("%{macrobody:" .. name .. "}") or ""
  canon_wrappers[name] = function() return wrapper(rpm.expand(old)) end
  rpm.define(name .. " %{lua: print(canon_wrappers." .. name .. "())}")
end

-- Returns a check that runs `own` and then the other checker, with the package as "$1".
-- rpmbuild appends a space and the unquoted path, so the check ends in an open here-document, where a path stays text.
-- bash warns about that while it reads the second line, so standard error is silenced until then.
local function package_check(own, other)
  local steps = own .. " || exit; "
  if other:match("%S") then
    steps = steps .. other .. ' "$1"' .. (checks_are_fatal and "; " or " || echo package check failed >&2; ")
  end
  next_check_is_fatal = true
  return "exec 3>&2 2>/dev/null\n{ exec 2>&3 3>&-; set -- \"$(sed '1s/^ //')\"; " .. steps .. "} <<'END'\n"
end

-- canon's failure has to fail the build, and another checker's may not have to.
wrap("_nonzero_exit_pkgcheck_terminate_build", function() return next_check_is_fatal and "1" or "0" end)

wrap("_build_pkgcheck_srpm", function(other)
  return package_check(rpm.expand('%{_canon_normalize} --brief -- "$1"'), other)
end)

-- The paths of all binary packages may not fit in one shell command, so each package adds its own to a list.
wrap("_build_pkgcheck", function(other)
  package_list = package_list or os.tmpname()
  return package_check([[printf '%s\0' "$1" >>]] .. package_list, other)
end)

-- rpmbuild expands this once all binary packages are written. canon runs here, and rpmbuild runs the other checker.
wrap("_build_pkgcheck_set", function(other)
  local succeeded = true
  if package_list then
    succeeded = os.execute("xargs -0 -r <" .. package_list .. rpm.expand(" %{_canon_normalize} %{_canon_paths} --brief --"))
    os.remove(package_list)
    package_list = nil
  end
  next_check_is_fatal = checks_are_fatal or not succeeded
  return succeeded and other or "exit 1 # canon could not normalize"
end)

-- debugedit makes build-ids from the tables, so those have to be canonical by then.
wrap("__spec_install_post", function(old)
  return rpm.expand('[ ! -d "$RPM_BUILD_ROOT" ] || %{_canon_normalize} --quiet --only elf "$RPM_BUILD_ROOT"\n') .. old
end)

rpm.define("_canon_wrapped 1")
