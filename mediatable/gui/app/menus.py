"""The declarations of all menu entries and shortcuts, which also generate the shortcut sheet."""

import secrets
from collections.abc import Callable
from functools import partial

from mediatable.gui.app.desktop_entry import install_launcher
from mediatable.gui.controllers.actions import Command, MenuEntry, Submenu, create_shortcut_sheet
from mediatable.gui.controllers.selected_rows import require_selected_rows
from mediatable.gui.dialogs.command_palette import CommandPalette
from mediatable.gui.dialogs.common import prompt_for_choice
from mediatable.gui.dialogs.manual import MANUAL_PAGE, QUERY_REFERENCE_PAGE
from mediatable.gui.main_window import MainWindow
from mediatable.gui.state.view_state import NO_ROWS
from mediatable.gui.views.stack import MODES
from mediatable.library.entities.buckets import SHORTCUTS, Bucket
from mediatable.library.entities.ratings import MAX_STARS
from mediatable.library.query.sorting import SHUFFLE, Sort
from mediatable.utils.formatting import format_count


def build_menu_entries(window: MainWindow) -> dict[str, list[MenuEntry]]:
    """Return the entries of each menu of `window`, keyed by menu title."""
    return {
        "&File": _build_file_menu(window),
        "&Edit": _build_edit_menu(window),
        "&Picture": _build_picture_menu(window),
        "&Cull": _build_cull_menu(window),
        "&Bucket": _build_bucket_menu(window),
        "Fi&nd": _build_find_menu(window),
        "&View": _build_view_menu(window),
        "&Help": _build_help_menu(window),
    }


def build_number_key_commands(window: MainWindow) -> list[Command]:
    """Return the commands for the bucket number keys, which are in no menu."""
    bucket_controller = window.bucket_controller
    return [
        *(
            Command(
                f"Put in bucket {shortcut}",
                str(shortcut),
                partial(bucket_controller.assign_by_shortcut, shortcut),
                auto_repeat=False,
            )
            for shortcut in SHORTCUTS
        ),
        *(
            Command(
                f"Take out of bucket {shortcut}",
                f"Alt+{shortcut}",
                partial(bucket_controller.unassign_by_shortcut, shortcut),
            )
            for shortcut in SHORTCUTS
        ),
    ]


def _build_file_menu(window: MainWindow) -> list[MenuEntry]:
    library_controller, import_export_controller, session = (
        window.library_controller,
        window.import_export_controller,
        window.session,
    )
    return [
        Command("&Add a Folder…", "Ctrl+O", library_controller.add_directory),
        Command("Add &Pictures…", "Ctrl+Shift+O", library_controller.add_files),
        Command("Search Flic&kr…", "Ctrl+K", window.search_flickr),
        Command("&Rescan", "Ctrl+R", lambda: session.service.imports.rescan()),
        Command("Pause or Resume &Scoring", "Ctrl+P", window.status_bar.toggle_pause),
        Command("Show What Was Skippe&d…", "", window.status_bar.show_skipped),
        Command("Retr&y Failed Pictures", "", window.bucket_controller.retry_failed),
        Command("&Cancel Import", "Ctrl+.", lambda: session.service.imports.cancel()),
        Command("Re&locate a Folder…", "", library_controller.relocate_directory),
        Command("Remove a &Folder…", "", library_controller.remove_directory),
        Submenu("&Model", window.model_controller.fill_menu),
        None,
        Command("&Export…", "Ctrl+E", import_export_controller.export_pictures),
        Command("&Import Buckets from a Table…", "", import_export_controller.import_sheet),
        Command(
            "Make Buckets from Folder Names", "", import_export_controller.import_directory_names
        ),
        Command("Make Buckets from Key&words", "", import_export_controller.import_keywords),
        None,
        Command("&New Library…", "Ctrl+Shift+N", library_controller.create_library),
        Command("&Open Library…", "Ctrl+L", library_controller.choose_library),
        Submenu("Recen&t Libraries", library_controller.fill_recent_menu),
        Command("Restore &Buckets from a Backup…", "", library_controller.restore_backup),
        None,
        Command("&Quit", "Ctrl+Q", window.close),
    ]


def _build_edit_menu(window: MainWindow) -> list[MenuEntry]:
    session, view_state = window.session, window.view_state
    return [
        Command(
            "&Undo",
            "Ctrl+Z",
            session.undo,
            is_enabled=lambda: session.service.undo_stack.can_undo,
        ),
        Command(
            "&Redo",
            "Ctrl+Shift+Z, Ctrl+Y",
            session.redo,
            is_enabled=lambda: session.service.undo_stack.can_redo,
        ),
        None,
        Command("&Paste Addresses or Files", "Ctrl+V", window.import_from_clipboard),
        Command("Select &All", "Ctrl+A", view_state.selection.select_all),
        Command("&Invert Selection", "Ctrl+I", window.bucket_controller.invert_selection),
        Command("Go &Back, or Select Nothing", "Esc", window.handle_escape),
        None,
        Command("&Filter", "Ctrl+F, /", window.focus_query),
        Command("Filter by Ran&ge", "R", window.focus_range),
        Command("Show &Selection Alone", "I", window.discovery_controller.isolate_selection),
        Command("&Clear Filter", "Ctrl+Shift+F", lambda: view_state.set_query(query="")),
    ]


def _build_picture_menu(window: MainWindow) -> list[MenuEntry]:
    bucket_controller, view_state = window.bucket_controller, window.view_state
    return [
        Submenu("&Put in Bucket", partial(bucket_controller.fill_menu, is_member=True)),
        Submenu("&Take out of Bucket", partial(bucket_controller.fill_menu, is_member=False)),
        Command(
            "Put in a &Bucket by Name…",
            "B",
            lambda: bucket_controller.assign_by_name(require_selected_rows(view_state)),
        ),
        Command(
            "Put &All Shown in a Bucket…",
            "Shift+B",
            lambda: bucket_controller.assign_by_name(view_state.order),
        ),
        Command(
            "Take out of This Bucket",
            "Del, Backspace",
            bucket_controller.remove_from_current_bucket,
        ),
        Command("Carry Decisions O&ver", "C", bucket_controller.carry_over, auto_repeat=False),
        None,
        Command(
            "&More Like This",
            "M",
            window.search_controller.find_similar_to_selection,
            auto_repeat=False,
        ),
        Command("Wh&y This Score? Next Concept", "J", partial(window.explain_concept, 1)),
        Command("Why This Score? Previous Concept", "Shift+J", partial(window.explain_concept, -1)),
        None,
        Command("&Hide or Unhide", "H", bucket_controller.toggle_hidden, auto_repeat=False),
        Command("Mark as &Seen or Unseen", "U", bucket_controller.toggle_seen),
        Command(
            "&Remove from Library",
            "Ctrl+Del, Ctrl+Backspace",
            bucket_controller.remove_selected,
            auto_repeat=False,
        ),
        None,
        Command("&Copy", "Ctrl+C", window.file_controller.copy_files),
        Command("Copy Paths", "Ctrl+Shift+C", bucket_controller.copy_paths),
        Command(
            "&Open with Default Program",
            "O",
            window.file_controller.open_current_file,
            auto_repeat=False,
        ),
        Command(
            "Reveal in &File Manager",
            "Shift+O",
            window.file_controller.reveal_current_file,
            auto_repeat=False,
        ),
        Command("Open Its &Web Page", "W", window.library_controller.open_current_web_page),
    ]


def _build_cull_menu(window: MainWindow) -> list[MenuEntry]:
    controller = window.culling_controller
    return [
        *(
            Command(
                f"Give &{format_count(stars, 'Star')}",
                f"Ctrl+{stars}",
                partial(controller.rate, stars),
                auto_repeat=False,
            )
            for stars in range(MAX_STARS + 1)
        ),
        Command("&Reject or Unreject", "X", controller.toggle_rejected, auto_repeat=False),
        Command("Use the &File's Own Rating", "", partial(controller.rate, None)),
        None,
        Command(
            "&Stack Bursts",
            "Shift+E",
            controller.toggle_stacking,
            is_checked=lambda: controller.is_stacked,
            auto_repeat=False,
        ),
        Command("&Expand or Collapse Burst", "E", controller.toggle_expanded, auto_repeat=False),
        Command("&Keep Frame, Hide the Rest", "Shift+H", controller.keep_frames, auto_repeat=False),
        None,
        Command("&Measure Sharpness", "", controller.measure_sharpness),
    ]


def _build_bucket_menu(window: MainWindow) -> list[MenuEntry]:
    bucket_controller, view_state = window.bucket_controller, window.view_state
    category_controller = window.category_controller

    def make_bucket_command(
        text: str, shortcuts: str, action: Callable[[Bucket], None], allows_live: bool = True
    ) -> Command:
        def is_applicable() -> bool:
            return (bucket := view_state.bucket) is not None and (allows_live or not bucket.query)

        def run_action() -> None:
            if (bucket := view_state.bucket) and is_applicable():
                action(bucket)

        return Command(text, shortcuts, run_action, is_enabled=is_applicable)

    return [
        Command("&New Bucket…", "Ctrl+N", lambda: bucket_controller.create_bucket(NO_ROWS)),
        Command("&Save Filter as Live Bucket…", "Ctrl+S", bucket_controller.save_filter),
        None,
        Command("Cate&gorize…", "Ctrl+G", category_controller.categorize),
        Command(
            "&File the Rest…",
            "Ctrl+Shift+G",
            category_controller.file_remaining,
            is_enabled=lambda: bool(category_controller.get_entries()),
        ),
        Command(
            "Save the Categori&zer…",
            "",
            category_controller.save_model,
            is_enabled=lambda: bool(category_controller.get_entries()),
        ),
        Command("Confirm &Predictions", "Shift+C", category_controller.confirm_selection),
        None,
        make_bucket_command("&Rename…", "F2", bucket_controller.rename_bucket),
        make_bucket_command("Change &Colour…", "", bucket_controller.recolour_bucket),
        make_bucket_command(
            "Change &Key…", "", bucket_controller.assign_shortcut, allows_live=False
        ),
        make_bucket_command("&Merge Into…", "", bucket_controller.merge_bucket, allows_live=False),
        make_bucket_command("&Delete", "", bucket_controller.delete_bucket),
        Command(
            "&One Bucket per Picture in This Group",
            "",
            bucket_controller.toggle_exclusive,
            is_enabled=lambda: view_state.group_name is not None,
            is_checked=bucket_controller.is_group_exclusive,
        ),
        None,
        Command(
            "&Advance After Filing",
            "",
            window.toggle_advance,
            is_checked=lambda: window.settings.get("advance", True),
        ),
    ]


def _build_find_menu(window: MainWindow) -> list[MenuEntry]:
    search_controller, suggestion_panel = window.search_controller, window.suggestion_panel

    def make_label_command(
        text: str, shortcuts: str, is_member: bool, all_visible: bool
    ) -> Command:
        run_action = partial(suggestion_panel.label_suggestions, is_member, all_visible)
        return Command(
            text,
            shortcuts,
            run_action,
            is_enabled=lambda: bool(suggestion_panel.rows),
            auto_repeat=False,
        )

    return [
        Command("Search by &Text", "Ctrl+T", window.top_bar.focus_search),
        Command("More Like a &File…", "Shift+M", search_controller.find_similar_to_file),
        Command("&Duplicates", "D", search_controller.find_duplicates, auto_repeat=False),
        Command(
            "Duplicates and &Look-alikes",
            "Shift+D",
            search_controller.find_similar_groups,
            auto_repeat=False,
        ),
        Command(
            "&Clusters", "Shift+K", window.discovery_controller.find_clusters, auto_repeat=False
        ),
        Command("&Map by Similarity", "Shift+P", search_controller.show_map, auto_repeat=False),
        None,
        make_label_command("&Accept the Suggestion", "Y", True, False),
        make_label_command("&Reject the Suggestion", "N", False, False),
        make_label_command("Accept All Showing", "Shift+Y", True, True),
        make_label_command("Reject All Showing", "Shift+N", False, True),
        Command(
            "&Show Suggestions",
            "",
            window.toggle_suggestions,
            is_checked=lambda: window.settings.get("suggestions", True),
        ),
    ]


def _build_view_menu(window: MainWindow) -> list[MenuEntry]:
    views, view_state = window.views, window.view_state

    def choose_sort() -> None:
        columns = views.table.header.columns
        titles = [column.title if column.field.name else "Order added" for column in columns]
        names, sort_name = [column.field.name for column in columns], view_state.sort.by
        sort_index = names.index(sort_name) if sort_name in names else 0
        if (index := prompt_for_choice(window, "Sort", "Sort by:", titles, sort_index)) is not None:
            view_state.set_query(sort=Sort(names[index]))

    def make_mode_command(name: str) -> Command:
        return Command(
            *MODES[name], partial(views.set_mode, name), is_checked=lambda: views.mode == name
        )

    def make_theme_command(text: str, name: str) -> Command:
        return Command(
            text,
            "",
            partial(window.set_theme, name),
            is_checked=lambda: window.settings.get("theme", "system") == name,
        )

    return [
        *map(make_mode_command, MODES),
        None,
        Command("&Sort By…", "S", choose_sort),
        Command(
            "&Reverse Order",
            "Shift+S",
            lambda: view_state.set_query(
                sort=view_state.sort._replace(reverse=not view_state.sort.reverse)
            ),
        ),
        Command(
            "S&huffle",
            "Shift+X",
            lambda: view_state.set_query(sort=Sort(SHUFFLE, seed=secrets.randbits(32))),
        ),
        Command("Re&fresh Order", "F5", view_state.set_query),
        Submenu("&Columns", views.table.header.fill_menu),
        None,
        Command("Zoom &In", "+, =, Ctrl++", partial(views.zoom, 1)),
        Command("Zoom &Out", "-, Ctrl+-", partial(views.zoom, -1)),
        Command("Reset &Zoom", "0", partial(views.zoom, 0)),
        Command("Toggle 100%", "Z", views.toggle_actual_size, auto_repeat=False),
        None,
        Command("Go to Views and &Buckets", "F6", window.focus_sidebar),
        Command("Bro&wse Folders, Dates or Locations", "F7", window.focus_browse_panel),
        Command(
            "Show Preview",
            "F9",
            window.toggle_preview,
            is_checked=lambda: not window.inspector_pane.isHidden(),
        ),
        Command(
            "Full Screen",
            "F11",
            window.toggle_full_screen,
            is_checked=window.isFullScreen,
            auto_repeat=False,
        ),
        make_theme_command("Follow the System's Theme", "system"),
        make_theme_command("&Light Theme", "light"),
        make_theme_command("&Dark Theme", "dark"),
    ]


def _build_help_menu(window: MainWindow) -> list[MenuEntry]:
    help_controller = window.help_controller

    def show_shortcuts() -> None:
        create_shortcut_sheet(build_menu_entries(window), window).show()

    def add_launcher() -> None:
        message = "MediaTable is now among your applications."
        window.progress_runner.start(
            "Adding the launcher",
            lambda _: install_launcher(),
            lambda _: window.status_bar.show_notification(message),
        )

    return [
        Command("&Command Palette…", "Ctrl+Shift+P", lambda: CommandPalette(window).run_command()),
        Command("&Manual", "", partial(help_controller.show_manual, MANUAL_PAGE)),
        Command("&Query Reference", "", partial(help_controller.show_manual, QUERY_REFERENCE_PAGE)),
        Command("&Keyboard Shortcuts", "F1, ?", show_shortcuts),
        None,
        Command("Open the &Log", "", help_controller.open_log),
        Command("&Add to the Applications Menu", "", add_launcher),
        None,
        Command("A&bout MediaTable", "", help_controller.show_about),
    ]
