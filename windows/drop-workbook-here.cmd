@echo off
rem Drop a workbook on this file, or on a shortcut to it. The result appears beside the workbook.
setlocal
set "PATH=%~dp0..\.venv\Scripts;%PATH%"
if "%~1"=="" goto no_file
bayesbatch.exe run %*
set code=%errorlevel%
if %code%==9009 echo bayesbatch is not installed. Follow the README, and leave this file in its folder.
goto finish

:no_file
echo Drop a workbook on this file to run it.
set code=2

:finish
pause
exit /b %code%
