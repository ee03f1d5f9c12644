shardwise_add_command_part(frame
  arguments.cpp command.cpp display.cpp json.cpp picture_file.cpp ranks.cpp signals.cpp text.cpp)
set_property(SOURCE arguments.cpp PROPERTY
  COMPILE_DEFINITIONS SHARDWISE_COMMAND_VERSION="${PROJECT_VERSION}")
