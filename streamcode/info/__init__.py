"""Information measures, feature selection, trees and detection."""
