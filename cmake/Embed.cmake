# Compiles a text file into a target, as `const char name[]`, so that the program needs no data
# folder and the file can still be linted as what it is.
function(jk_embed target name file)
  set(source ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} hex HEX)
  string(REGEX REPLACE "(..)" "(char)0x\\1," bytes "${hex}")
  file(CONFIGURE OUTPUT embedded/${name}.c CONTENT "const char ${name}[] = { ${bytes} 0 };\n")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.c)
endfunction()
