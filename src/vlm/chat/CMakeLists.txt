polyrope_folders(polyrope_vlm .)
